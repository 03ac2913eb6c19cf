"""Queries that read many rows. Each has its own connection, for use in a thread."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from orchestrata.domain.events import Event
from orchestrata.domain.records import Status, Task
from orchestrata.domain.views import SearchTasks, Timeline
from orchestrata.ledger.reading import last_seq, reading

_TASK = msgspec.json.Decoder(Task)
_EVENT = msgspec.json.Decoder(Event[dict[str, Any]])
_SEARCHED = "json_extract(record, '$.title', '$.id', '$.agent', '$.labels')"


@contextlib.contextmanager
def snapshot(ledger: Path) -> Iterator["Snapshot"]:
    with reading(ledger) as database:
        yield Snapshot(database)


class Snapshot:
    """The ledger as it was at the event `seq`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.seq = last_seq(database)
        # SQLite's own `lower` knows only ASCII.
        database.create_function("folded", 1, str.casefold, deterministic=True)

    def counts(self, search: SearchTasks) -> dict[Status, int]:
        tests, values = _matching(search)
        query = f"SELECT status, count(*) FROM tasks WHERE {tests} GROUP BY +status"
        return dict(self._database.execute(query, values))

    def page(self, search: SearchTasks) -> tuple[list[Task], int | None]:
        """The newest first, and where the next page starts."""
        tests, values = _matching(search)
        if search.statuses:
            tests += f" AND status IN ({', '.join('?' * len(wanted := set(search.statuses)))})"
            values += wanted
        if search.before is not None:
            tests += f" AND rowid < {search.before}"
        query = f"SELECT rowid, record FROM tasks WHERE {tests} ORDER BY rowid DESC LIMIT ?"
        found = self._database.execute(query, (*values, search.limit + 1)).fetchall()
        tasks = [_TASK.decode(record) for _, record in found[: search.limit]]
        return tasks, found[-2][0] if len(found) > search.limit else None

    def tasks(self, statuses: Sequence[Status], project_root: str | None) -> Iterator[Task]:
        """Those with no parent, in no order."""
        tests, values = _matching(SearchTasks(project_root=project_root))
        tests += f" AND status IN ({', '.join('?' * len(statuses))})"
        query = f"SELECT record FROM tasks WHERE {tests}"
        for (record,) in self._database.execute(query, (*values, *statuses)):
            yield _TASK.decode(record)

    def timeline(self, task_id: str, before: int | None, limit: int) -> Timeline:
        query = "SELECT record FROM events WHERE task_id = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
        values = (task_id, self.seq + 1 if before is None else before, limit + 1)
        found = self._database.execute(query, values).fetchall()
        return Timeline(
            [_EVENT.decode(each) for (each,) in found[:limit]][::-1], len(found) > limit
        )


def _matching(search: SearchTasks) -> tuple[str, list[str]]:
    tests, values = ["1" if search.children else "+parent_id IS NULL"], []
    if search.project_root is not None:
        tests.append("+project_root = ?")
        values.append(search.project_root)
    for word in search.text.casefold().split():
        tests.append(f"instr(folded({_SEARCHED}), ?)")
        values.append(msgspec.json.encode(word).decode()[1:-1])
    return " AND ".join(tests), values
