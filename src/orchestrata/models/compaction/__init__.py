"""Keeps a conversation that we own within its model's window."""
