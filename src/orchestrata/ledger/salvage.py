"""Copying every row that can still be read out of a damaged ledger."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from orchestrata.ledger import memory

_PAGE = 500
_LAST_ROWID = 2**50
# The others are made from these, or by a migration.
_TABLES = (
    "SELECT name FROM sqlite_master WHERE type = 'table'"
    " AND name NOT LIKE 'memory_index%' AND name NOT IN ('changes', 'daily_usage')"
)


def salvage(damaged: Path, backup: Path | None, new: sqlite3.Connection) -> list[str]:
    """Fill an empty ledger. Returns the tables that were not whole, and so also have the backup's
    rows. `damaged` must be a copy, as reading it may change it.
    """
    incomplete = []
    new.execute("BEGIN")
    for (table,) in new.execute(_TABLES).fetchall():
        if not _copy(damaged, table, new):
            incomplete.append(table)
            if backup:
                _copy(backup, table, new)
    entries = new.execute("SELECT record FROM memory ORDER BY id").fetchall()
    for (record,) in entries:
        memory.store(new, msgspec.json.decode(record))
    for table in ("runs", "approvals", "events"):
        new.execute(
            f"DELETE FROM {table} WHERE task_id GLOB 'tsk_*'"
            " AND task_id NOT IN (SELECT id FROM tasks)"
        )
    new.execute("COMMIT")
    return incomplete


def _copy(source: Path, table: str, new: sqlite3.Connection) -> bool:
    """Rows keep their order, and none replaces one that is there. Returns whether all were read."""
    columns = [f"[{row[1]}]" for row in new.execute(f"PRAGMA table_info({table})")]
    names, is_whole = ", ".join(["rowid", *columns]), True
    verb = "REPLACE" if table == "identity" else "INSERT OR IGNORE"
    insert = f"{verb} INTO {table} ({names}) VALUES ({'?, ' * len(columns)}?)"
    with contextlib.closing(sqlite3.connect(source)) as old:
        try:
            # Otherwise SQLite reads nothing of a file that is shorter than its header says.
            old.execute("PRAGMA writable_schema = ON")
            if (table,) not in old.execute(_TABLES).fetchall():
                # It came with a later format, unless the file is empty.
                return bool(old.execute("PRAGMA user_version").fetchone()[0])
        except sqlite3.DatabaseError:
            return False
        for row in _rows(old, f"SELECT {names} FROM {table} WHERE rowid > ? ORDER BY rowid"):
            if row is None or ("[record]" in columns and not _is_json(row, columns)):
                is_whole = False
            else:
                new.execute(insert, row)
    return is_whole


def _rows(old: sqlite3.Connection, query: str) -> Iterator[tuple[Any, ...] | None]:
    """None stands for rows that are lost. Past those it feels its way, with a growing stride."""
    after, limit, stride = 0, _PAGE, 1.0
    while after < _LAST_ROWID:
        try:
            page = old.execute(f"{query} LIMIT {limit}", (after,)).fetchall()
        except sqlite3.DatabaseError:
            page = None
        if page == []:
            return
        if page and page[-1][0] > after:
            yield from page
            after, limit, stride = page[-1][0], min(2 * limit, _PAGE), 1
        elif limit > 1:
            limit = 1
        else:
            yield None
            after, stride = after + int(stride), stride * 1.01


def _is_json(row: tuple[Any, ...], columns: list[str]) -> bool:
    """SQLite does not notice damage within a long text."""
    try:
        return isinstance(msgspec.json.decode(row[1 + columns.index("[record]")]), dict)
    except (msgspec.DecodeError, TypeError):
        return False
