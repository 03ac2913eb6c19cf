"""The terminal interface. It draws what the daemon says, and calls what the daemon offers."""
