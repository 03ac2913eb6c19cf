"""A connection of its own, for a reader in a thread or in another process."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def reading(ledger: Path) -> Iterator[sqlite3.Connection]:
    """All its queries see the ledger as it was at the first, and none can write."""
    with contextlib.closing(sqlite3.connect(ledger, isolation_level=None)) as database:
        database.executescript("PRAGMA query_only = ON; BEGIN;")
        yield database
