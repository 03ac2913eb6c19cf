"""IRC: a channel, what may be said there, and the agent that is one of its members."""
