"""Keeps secrets out of text that is stored or shown."""
