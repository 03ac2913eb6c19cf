"""`orchestrata irc`: the bot that takes orders in a channel, and tells it what happens."""
