"""Spans out of the ledger, on a connection that cannot write. All text is redacted again."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Event, Payload, decode_event
from orchestrata.domain.records import Run, Task
from orchestrata.export.traces.spans import Span
from orchestrata.export.traces.tracer import Tracer
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.reading import records
from orchestrata.ledger.rows import VERBATIM
from orchestrata.redaction.redactor import Redactor

R = TypeVar("R")

# Each page is a transaction of its own, so a slow reader never keeps the log from being emptied.
_PAGE = 200
_LAST = 2**62
_WITH_TEXT = (str, tuple, msgspec.Struct)


def unknown_task(name: str) -> UsageError:
    return UsageError(f"No task has the id {name!r}.", "`orchestrata task list` shows them.")


class Source:
    def __init__(self, path: Path, redactor: Redactor) -> None:
        self._redactor = redactor
        self._database = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False
        )
        if self._database.execute("PRAGMA user_version").fetchone()[0] > max(MIGRATIONS):
            raise UsageError(
                f"The ledger {path} was written by a newer Orchestrata.", "Upgrade Orchestrata."
            )

    def close(self) -> None:
        self._database.close()

    def family(self, name: str) -> list[str]:
        """The task with this id or prefix, and all of its descendants."""
        start = name if name.startswith("tsk_") else f"tsk_{name}"
        found = self._ids("SELECT id FROM tasks WHERE id >= ?1 AND id < ?1 || '~' LIMIT 10", start)
        if not (name and found):
            raise unknown_task(name)
        if len(found) > 1:
            raise UsageError(f"{name!r} could be {', '.join(found)}.", "Give more of the id.")
        for each in found:
            found += self._ids("SELECT id FROM tasks WHERE parent_id = ? ORDER BY rowid", each)
        return found

    def tasks(self, project_root: str | None) -> list[str]:
        """The oldest first."""
        query = "SELECT id FROM tasks WHERE project_root = coalesce(?, project_root) ORDER BY rowid"
        return self._ids(query, project_root)

    def spans(self, task_id: str, *, since: str = "", unfinished: bool = True) -> Iterator[Span]:
        """Those of the runs that began at `since` or later."""
        query = "SELECT id FROM runs WHERE task_id = ? AND json_extract(record, '$.started') >= ?"
        if not (runs := set(self._ids(query, task_id, since))):
            return
        tracer = self.tracer(task_id, 0)
        for event in self._events(task_id, _LAST):
            if event.run_id in runs:
                yield from self.take(tracer, event)
        if unfinished:
            yield from tracer.rest()

    def tracer(self, task_id: str, before: int) -> Tracer:
        """One that has taken the task's events up to a sequence number."""
        task = self._record(Task, "tasks", task_id)
        tracer = Tracer(task, lambda run_id: self._record(Run, "runs", run_id))
        for event in self._events(task_id, before):
            self.take(tracer, event)
        return tracer

    def take(self, tracer: Tracer, event: Event[Payload]) -> list[Span]:
        spans = tracer.take(msgspec.structs.replace(event, payload=self._redacted(event.payload)))
        for span in spans:
            if span.name == "output" and "\n" in str(span.attributes["output.value"]):
                # A key of several lines is known by its shape only once they are joined.
                span.attributes["output.value"] = self._redacted(span.attributes["output.value"])
        return spans

    def _events(self, task_id: str, before: int) -> Iterator[Event[Payload]]:
        query = "SELECT seq, record FROM events WHERE task_id = ? AND seq > ? AND seq < ?"
        after = 0
        while rows := self._database.execute(
            f"{query} ORDER BY seq LIMIT {_PAGE}", (task_id, after, before)
        ).fetchall():
            after = rows[-1][0]
            yield from (decode_event(record) for _, record in rows)

    def _ids(self, query: str, *values: str | None) -> list[str]:
        return [found for (found,) in self._database.execute(query, values)]

    def _record(self, kind: type[R], table: str, name: str) -> R:
        found: R = self._redacted(records(self._database, kind, f"{table} WHERE id = ?", name)[0])
        return found

    def _redacted(self, value: Any) -> Any:
        """Before anything is encoded or cut short, which could hide a secret's shape."""
        if isinstance(value, str):
            return self._redactor.redact(value)
        if isinstance(value, msgspec.Struct):
            changes = {
                name: self._redacted(field)
                for name, field in msgspec.structs.asdict(value).items()
                if isinstance(field, _WITH_TEXT) and name not in VERBATIM
            }
            return msgspec.structs.replace(value, **changes)
        if isinstance(value, tuple):
            return tuple(map(self._redacted, value))
        return value
