"""`orchestrata irc`: the bot that takes orders in a channel, and tells it what happens.

It is a client of the RPC table, like the CLI, and runs nothing itself.
"""
