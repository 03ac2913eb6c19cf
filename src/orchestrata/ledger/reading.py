"""What every reader of the ledger shares."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

R = TypeVar("R")


@contextlib.contextmanager
def reading(ledger: Path) -> Iterator[sqlite3.Connection]:
    """For a thread or another process. All its queries see one moment, and none can write."""
    with contextlib.closing(sqlite3.connect(ledger, isolation_level=None)) as database:
        database.executescript("PRAGMA query_only = ON; BEGIN;")
        yield database


def records(database: sqlite3.Connection, kind: type[R], source: str, *values: object) -> list[R]:
    """`source` is what follows FROM."""
    rows = database.execute(f"SELECT record FROM {source}", values)
    return [msgspec.json.decode(record, type=kind) for (record,) in rows]


def last_seq(database: sqlite3.Connection) -> int:
    return database.execute("SELECT max(seq) FROM events").fetchone()[0] or 0
