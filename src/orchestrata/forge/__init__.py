"""GitHub: its REST API, who may give orders there, and pull requests."""
