"""The ledger's queries. They see only what has been committed.

Where one takes `columns`, each must have the value that is given, unless that is None.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from orchestrata.domain.events import Event, Payload, decode_event
from orchestrata.domain.issues import Claim
from orchestrata.domain.messages import SurfaceMessage
from orchestrata.domain.records import (
    ACTIVE,
    STATUSES,
    Approval,
    Position,
    Quota,
    Run,
    Session,
    Status,
    Task,
    Trust,
)
from orchestrata.ledger.audit import Chain
from orchestrata.ledger.memory import Memory
from orchestrata.ledger.opening import open_migrated
from orchestrata.ledger.reading import last_seq, records
from orchestrata.ledger.writer import Writer
from orchestrata.redaction.redactor import Redactor

R = TypeVar("R")
Named = Literal["tasks", "runs", "approvals"]

_EVERYTHING = -1
_Columns = dict[str, str | None]


class EventRow(NamedTuple):
    seq: int
    session_id: str
    task_id: str
    kind: str
    json: str


class Ledger:
    def __init__(self, path: Path, redactor: Redactor) -> None:
        self.path = path
        database = open_migrated(path)
        self.audit = Chain(path, database)
        self.redactor = redactor
        self.writer = Writer(path, database, redactor, self.audit)
        self.memory = Memory(path)
        self._spent: tuple[str, int, int, float] = ("", 0, 0, 0)
        self._reader = sqlite3.connect(path, isolation_level=None)

    async def close(self) -> None:
        self._reader.close()
        self.memory.close()
        await self.writer.close()

    def session_at(self, checkout: str) -> Session | None:
        return self._one(Session, "sessions WHERE checkout = ?", checkout)

    def session(self, session_id: str) -> Session | None:
        return self._one(Session, "sessions WHERE id = ?", session_id)

    def sessions(self) -> list[Session]:
        return self._all(Session, "sessions ORDER BY rowid")

    def trust(self, project_root: str) -> Trust:
        return self._one(Trust, "trust WHERE project_root = ?", project_root) or Trust(project_root)

    def task(self, task_id: str) -> Task | None:
        return self._one(Task, "tasks WHERE id = ?", task_id)

    def lineage(self, task_id: str) -> list[Task]:
        """The task, its parent, and so on to the top. Empty if there is no such task."""
        task = self.task(task_id)
        return [task, *self.lineage(task.parent_id or "")] if task else []

    def is_active(self, task_id: str) -> bool:
        query = "SELECT status FROM tasks WHERE id = ?"
        return any(status in ACTIVE for (status,) in self._reader.execute(query, (task_id,)))

    def tasks(
        self,
        *,
        statuses: Sequence[Status] = (),
        children: bool = True,
        limit: int = _EVERYTHING,
        **columns: str | None,
    ) -> list[Task]:
        """The newest first."""
        tests, values = _equal(columns)
        if not children:
            tests += " AND +parent_id IS NULL"
        if columns.get("session_id"):
            # So that its index finds the newest of each status, and reads no others.
            statuses = statuses or STATUSES
        if statuses:
            tests += f" AND status IN ({', '.join('?' * len(statuses))})"
        query = f"tasks WHERE {tests} ORDER BY rowid DESC LIMIT ?"
        return self._all(Task, query, *values, *statuses, limit)

    def cards(self, project_root: str) -> list[Task]:
        """Those that are not rejected, the oldest first."""
        query = "tasks WHERE project_root = ? AND [column] NOTNULL AND status != 'rejected'"
        return self._all(Task, f"{query} ORDER BY rowid", project_root)

    def claims(self, workflow: str) -> list[Claim]:
        return self._all(Claim, "claims WHERE workflow = ? AND NOT released", workflow)

    def run(self, run_id: str) -> Run | None:
        return self._one(Run, "runs WHERE id = ?", run_id)

    def runs_of(self, task_id: str) -> list[Run]:
        """The oldest first."""
        return self._all(Run, "runs WHERE task_id = ? ORDER BY rowid", task_id)

    def approvals_of(self, task_id: str) -> list[Approval]:
        return self._all(Approval, "approvals WHERE task_id = ? ORDER BY rowid", task_id)

    def approvals(self, *, limit: int = _EVERYTHING, **columns: str | None) -> list[Approval]:
        """The newest first."""
        tests, values = _equal(columns)
        query = f"approvals WHERE {tests} ORDER BY rowid DESC LIMIT ?"
        return self._all(Approval, query, *values, limit)

    def messages(
        self, before: str | None, limit: int, **columns: str | None
    ) -> list[SurfaceMessage]:
        """The newest first."""
        tests, values = _equal(columns)
        if before is not None:
            tests += " AND rowid < (SELECT rowid FROM messages WHERE id = ?)"
            values.append(before)
        query = f"messages WHERE {tests} ORDER BY rowid DESC LIMIT ?"
        return self._all(SurfaceMessage, query, *values, limit)

    def ids_starting(self, table: Named, prefix: str, limit: int) -> list[str]:
        query = f"SELECT id FROM {table} WHERE id >= ?1 AND id < ?1 || '~' LIMIT ?2"
        return [found for (found,) in self._reader.execute(query, (prefix, limit))]

    def events(self, after: int, limit: int, **columns: str | None) -> list[tuple[int, str]]:
        """Sequence numbers, each with its event as JSON."""
        return self._page("seq, record", after, limit, columns).fetchall()

    def event_rows(self, after: int, limit: int, **columns: str | None) -> list[EventRow]:
        return [*map(EventRow._make, self._page("*", after, limit, columns))]

    def last_seq(self) -> int:
        return last_seq(self._reader)

    def position(self, name: str) -> int:
        found = self._one(Position, "positions WHERE id = ?", name)
        return found.seq if found else 0

    def latest_events(self, task_id: str, kinds: Sequence[str], limit: int) -> list[Event[Payload]]:
        """The newest first."""
        wanted = f"task_id = ? AND kind IN ({', '.join('?' * len(kinds))})"
        query = f"SELECT record FROM events WHERE {wanted} ORDER BY seq DESC LIMIT ?"
        rows = self._reader.execute(query, (task_id, *kinds, limit))
        return [decode_event(record) for (record,) in rows]

    def last_queued(self, task_id: str) -> int:
        """The sequence number at which the task's latest stretch of work began."""
        kinds = "'queued', 'answer', 'approval.resolved'"
        query = f"SELECT max(seq) FROM events WHERE task_id = ? AND kind IN ({kinds})"
        return self._reader.execute(query, (task_id,)).fetchone()[0] or 0

    def charged_to(self, task_id: str) -> float:
        """With all of its descendants."""
        family = (
            "WITH RECURSIVE family(id) AS (VALUES (?) UNION "
            "SELECT tasks.id FROM tasks JOIN family ON parent_id = family.id) SELECT id FROM family"
        )
        return self._charged(f"task_id IN ({family})", task_id)

    def charged_to_run(self, run: Run) -> float:
        return self._charged("task_id = ? AND run_id = ?", run.task_id, run.id)

    def spent_since(self, ts: str) -> tuple[int, float]:
        """Tokens and dollars, as limits count them. Every call asks, so only new rows are read."""
        since, seq, tokens, usd = self._spent
        if since != ts:
            (first,) = self._reader.execute(
                "SELECT min(+seq) FROM usage WHERE ts >= ?", (ts,)
            ).fetchone()
            if first is None:
                return 0, 0
            seq, tokens, usd = first - 1, 0, 0
        totals = "max(seq), total(input_tokens + output_tokens), total(charged_usd)"
        query = f"SELECT {totals} FROM usage WHERE seq > ? AND +ts >= ?"
        last, more_tokens, more_usd = self._reader.execute(query, (seq, ts)).fetchone()
        self._spent = ts, last or seq, tokens + int(more_tokens), usd + more_usd
        return self._spent[2:]

    def underway(self, kind: type[R]) -> list[R]:
        return self._all(kind, "underway WHERE kind = ?", kind.__name__)

    def quotas(self) -> list[Quota]:
        return self._all(Quota, "quotas")

    def _page(self, wanted: str, after: int, limit: int, columns: _Columns) -> sqlite3.Cursor:
        tests, values = _equal(columns)
        query = f"SELECT {wanted} FROM events WHERE {tests} AND seq > ? ORDER BY seq LIMIT ?"
        return self._reader.execute(query, (*values, after, limit))

    def _charged(self, test: str, *values: str) -> float:
        query = f"SELECT total(charged_usd) FROM usage WHERE {test}"
        return float(self._reader.execute(query, values).fetchone()[0])

    def _all(self, kind: type[R], source: str, *values: object) -> list[R]:
        return records(self._reader, kind, source, *values)

    def _one(self, kind: type[R], source: str, value: str) -> R | None:
        return next(iter(self._all(kind, source, value)), None)


def _equal(columns: _Columns) -> tuple[str, list[str]]:
    given = {name: value for name, value in columns.items() if value is not None}
    return " AND ".join(["1", *(f"{name} = ?" for name in given)]), [*given.values()]
