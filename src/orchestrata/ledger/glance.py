"""A look at the ledger from outside the daemon, whether or not one runs."""

import sqlite3
from pathlib import Path

import msgspec

from orchestrata.domain.records import Task
from orchestrata.ledger.soundness import read_only


def newest_tasks(
    state: Path, project_root: str | None, start: str, limit: int, *, cards: bool
) -> list[Task]:
    """Those whose id begins with `start`. A ledger that is absent or unreadable has none."""
    query = (
        "SELECT record FROM tasks WHERE instr(id, :start) = 1"
        + (" AND project_root = :root" if project_root else "")
        + (" AND [column] NOTNULL" if cards else "")
        + " ORDER BY rowid DESC LIMIT :limit"
    )
    try:
        with read_only(state / "ledger.sqlite") as database:
            rows = database.execute(query, {"start": start, "root": project_root, "limit": limit})
            return [msgspec.json.decode(record, type=Task) for (record,) in rows]
    except (sqlite3.Error, msgspec.DecodeError):
        return []
