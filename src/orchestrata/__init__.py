"""Hands coding tasks to coding agents, and makes it safe to walk away."""

__version__ = "0.1.0"
