"""Swaps private values for placeholders in a request, and back again in its reply."""
