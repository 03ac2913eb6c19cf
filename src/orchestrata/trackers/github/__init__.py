"""GitHub Issues, and the agent tool `github_api`."""
