"""The daemon: it wires the parts together and serves the one RPC table."""
