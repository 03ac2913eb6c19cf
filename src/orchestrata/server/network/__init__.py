"""The listeners that serve the RPC table on a TCP port, and the tokens that they ask for."""
