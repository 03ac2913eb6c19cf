"""Agent tools: MCP on the host, and the shim that leads to it from a sandbox."""
