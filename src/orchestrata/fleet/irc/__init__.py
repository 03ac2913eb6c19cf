"""IRC: a channel, what may be said there, and the agent that is one of its members.

From the bottom up: `link` is a connection, `login` registers it, `visit` is one stay in the
channel, and `channel` comes back after each loss. `exchange` and `executor` hand a task to a
member. The bot in `cli/irc/` uses the same `channel`.
"""
