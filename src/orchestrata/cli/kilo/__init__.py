"""Registers FreeAuto and the bridge with the user's own Kilo, and takes them out again."""
