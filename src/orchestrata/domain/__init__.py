"""Typed records, events and errors. No I/O."""
