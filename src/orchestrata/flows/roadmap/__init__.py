"""Roadmaps: steps with dependencies, which run only once the user has approved them."""
