"""Registers FreeAuto with the user's own Kilo, and takes it out again."""
