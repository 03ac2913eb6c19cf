"""Other machines: the fleet, the Redis event stream and IRC."""
