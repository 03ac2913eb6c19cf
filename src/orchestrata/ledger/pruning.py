"""Dropping the transcripts of finished tasks: what the agent said and did, step by step.

Statuses, verdicts, questions, answers and messages stay, with every record, all spending and the
audit chain. It has a connection of its own, and holds the write lock only for moments.
"""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from orchestrata.domain import events
from orchestrata.domain.records import Task

_KINDS = tuple(
    payload.kind
    for payload in (
        *(events.StageEnter, events.StageExit, events.Progress, events.ToolCall, events.ToolResult),
        *(events.ModelCall, events.Checked, events.Artifact, events.Proposal, events.Returned),
        *(events.EgressRefused, events.Fallback, events.Delayed),
    )
)
# The newest event always stays, as readers take its number for the ledger's.
_TRANSCRIPT = (
    f"events WHERE task_id = :owner AND kind IN {_KINDS} AND seq <= :through"
    " AND seq < (SELECT max(seq) FROM events)"
)
# A task that only answered a question has nothing to land, and so is never closed.
_FINISHED = """
    WITH RECURSIVE finished(id, since) AS (
        SELECT id, json_extract(record, '$.updated') FROM tasks WHERE parent_id IS NULL AND (
            status IN ('landed', 'rejected')
            OR (status = 'resolved' AND json_extract(record, '$.read_only'))
        ) UNION ALL
        SELECT tasks.id, since FROM tasks JOIN finished ON parent_id = finished.id
    )
    SELECT id, since, coalesce((SELECT max(seq) FROM events WHERE task_id = id), 0) AS through, 0
    FROM finished JOIN tasks USING (id) WHERE coalesce(json_extract(record, '$.pruned'), '') < since
"""
# FreeAuto and the like make calls for no task, and never finish. So theirs go a day at a time.
_OUTSIDE = f"""
    SELECT task_id, max(json_extract(record, '$.ts')), max(seq),
        lag(max(seq), 1, 0) OVER (PARTITION BY task_id ORDER BY max(seq)) FROM events
    WHERE task_id IN (SELECT DISTINCT task_id FROM events WHERE task_id NOT GLOB 'tsk_*')
        AND kind IN {_KINDS} AND seq < (SELECT max(seq) FROM events)
    GROUP BY task_id, substr(json_extract(record, '$.ts'), 1, 10)
"""
# SQLite sorts them on disk, so the daemon holds only those that it will drop.
_NEWEST_FIRST = f"""
    SELECT *, since < :before AND through <= :delivered AS is_old
    FROM (SELECT * FROM ({_FINISHED}) UNION ALL {_OUTSIDE})
    WHERE is_old OR :may_be_over ORDER BY since DESC, through DESC
"""
_NO_TASK = "task_id NOT IN (SELECT id FROM tasks)"
# A run that is refused, or is only just starting, has a record before its task has one.
_FORGOTTEN = (
    "tasks WHERE id IN (SELECT value FROM json_each(:ids))"
    " AND json_extract(record, '$.updated') < :before",
    f"runs WHERE {_NO_TASK} AND json_extract(record, '$.started') < :before",
    f"events WHERE {_NO_TASK} AND seq < (SELECT max(seq) FROM events)",
    f"usage WHERE {_NO_TASK} AND ts < :today",
    *(f"{table} WHERE {_NO_TASK}" for table in ("approvals", "changes")),
)
_ROWS, _PAGES = 2_000, 2_000
_CACHE_KIB = 256
_PAUSE_SECONDS, _LOCK_SECONDS = 0.005, 60


class Transcript(NamedTuple):
    """The events of `owner` up to `through`. It was finished at `since`."""

    owner: str
    since: str
    through: int
    size: int


class Pruner:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def expired(self, before: str, budget: int, delivered: int) -> list[Transcript]:
        """Those that are older and that every feed has had, and the oldest beyond the budget."""
        used = self._pragma("page_count") - self._pragma("freelist_count")
        may_be_over = used * self._pragma("page_size") > budget
        values = {"before": before, "delivered": delivered, "may_be_over": may_be_over}
        expired = []
        for owner, since, through, start, is_old in self._database.execute(_NEWEST_FIRST, values):
            size = self._size(owner, start, through)
            budget -= 0 if is_old else size
            if is_old or budget < 0:
                expired.append(Transcript(owner, since, through, size))
        return expired[::-1]

    def drop(self, transcript: Transcript, now: str) -> None:
        """A task that has been taken up again since it was found keeps the rest."""
        values = transcript._asdict()
        some = f"DELETE FROM events WHERE seq IN (SELECT seq FROM {_TRANSCRIPT} LIMIT {_ROWS})"
        while True:
            with self._writing():
                found = self._database.execute(
                    "SELECT record FROM tasks WHERE id = :owner", values
                ).fetchone()
                task = found and msgspec.json.decode(found[0], type=Task)
                if task and not task.parent_id and task.updated != transcript.since:
                    return
                if self._database.execute(some, values).rowcount < _ROWS:
                    if task:
                        self._mark(task, max(now, transcript.since))
                    return

    def forget(self, task_ids: list[str], before: str, today: str) -> None:
        """All but the audit entries of those tasks, if they are unchanged since `before`.

        This is for a fleet's worker, whose coordinator has the record. Usage stays while it counts
        against the limits of `today`.
        """
        values = {"ids": msgspec.json.encode(task_ids).decode(), "before": before, "today": today}
        with self._writing():
            for rows in _FORGOTTEN:
                self._database.execute(f"DELETE FROM {rows}", values)

    def shrink(self) -> None:
        """Give free pages back. A ledger begun in format 1 must be rewritten once for that."""
        if self._pragma("auto_vacuum"):
            while self._pragma("freelist_count"):
                self._database.executescript(f"PRAGMA incremental_vacuum({_PAGES})")
                time.sleep(_PAUSE_SECONDS)
        elif 4 * self._pragma("freelist_count") > self._pragma("page_count"):
            self._database.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM;")
        self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _mark(self, task: Task, now: str) -> None:
        checks = tuple(msgspec.structs.replace(each, output="") for each in task.checks)
        record = msgspec.json.encode(msgspec.structs.replace(task, checks=checks, pruned=now))
        query = "UPDATE tasks SET record = ? WHERE id = ?"
        self._database.execute(query, (record.decode(), task.id))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """The pause lets the daemon's writer in."""
        self._database.execute("BEGIN IMMEDIATE")
        started = time.monotonic()
        with self._database:
            yield
        time.sleep(min(time.monotonic() - started, _PAUSE_SECONDS))

    def _size(self, owner: str, start: int, through: int) -> int:
        query = f"SELECT total(length(CAST(record AS BLOB))) FROM {_TRANSCRIPT} AND seq > :start"
        values = {"owner": owner, "start": start, "through": through}
        return int(self._database.execute(query, values).fetchone()[0])

    def _pragma(self, name: str) -> int:
        return int(self._database.execute(f"PRAGMA {name}").fetchone()[0])


@contextlib.contextmanager
def pruner_of(ledger: Path, is_stopped: Callable[[], bool]) -> Iterator[Pruner]:
    """Once `is_stopped`, any statement of some length fails."""
    database = sqlite3.connect(ledger, _LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    with contextlib.closing(database):
        # What a power cut undoes of this is simply done again.
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        database.set_progress_handler(is_stopped, 10_000)
        yield Pruner(database)
