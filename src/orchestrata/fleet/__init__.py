"""Other machines, each reached by an executor of the one governed run.

`coordinator` and `worker` are the fleet's two sides, and `wire` is how they talk. `irc` hands a
task to a member of a channel. `stream` copies the ledger's events to Redis.
"""
