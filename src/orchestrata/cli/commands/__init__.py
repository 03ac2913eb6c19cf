"""A file for each command. `cli.main` imports only the one that is run."""
