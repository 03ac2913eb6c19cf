"""Typed settings: read from the user's and the project's files, merged and checked."""
