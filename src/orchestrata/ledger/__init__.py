"""The SQLite database: the only source of truth."""
