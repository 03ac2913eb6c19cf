"""What tasks did, and to which files. It reads one moment of the ledger, in any thread."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from orchestrata.domain.events import Answer, Event, Verdict
from orchestrata.domain.records import Run, Task
from orchestrata.ledger.reading import last_seq, reading, records

ROOT = "."

R = TypeVar("R")

# `0` is the character after `/`, so the range holds exactly what is in the folder.
_UNDER = """
    SELECT task_id, changed FROM changes WHERE project_root = :project AND path = :path
    UNION ALL SELECT task_id, changed FROM changes
    WHERE project_root = :project AND path > :path || '/' AND path < :path || '0'
    UNION ALL SELECT task_id, changed FROM json_each(:former) AS former CROSS JOIN changes
    WHERE project_root = :project AND changes.path = former.key AND changed < former.value
"""
_ANYWHERE = "SELECT task_id, changed FROM changes WHERE project_root = :project"
_TOLD = (
    "events INDEXED BY judgements_by_task WHERE task_id = ? AND kind IN ('verdict', 'answer')"
    " AND kind = ? ORDER BY seq"
)


class Identity(NamedTuple):
    """`origin` names a ledger for good. `epoch` changes when it is restored from a backup."""

    origin: str
    epoch: str


def is_under(path: str, folder: str) -> bool:
    return folder in (ROOT, path) or path.startswith(f"{folder}/")


def _changes_of(path: str) -> str:
    return _ANYWHERE if path == ROOT else _UNDER


class Past:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def identity(self) -> Identity:
        return Identity(*self._database.execute("SELECT origin, epoch FROM identity").fetchone())

    def last_seq(self) -> int:
        return last_seq(self._database)

    def tasks_after(self, seq: int) -> list[tuple[str, int]]:
        """The tasks that have a later event, each with its latest, and in that order."""
        return self._database.execute(
            "SELECT task_id, last FROM (SELECT task_id, max(seq) AS last FROM events"
            " WHERE seq > ? GROUP BY +task_id) WHERE task_id IN (SELECT id FROM tasks)"
            " ORDER BY last",
            (seq,),
        ).fetchall()

    def changes(
        self, project_root: str, path: str, limit: int, former: Mapping[str, str] | None = None
    ) -> tuple[int, dict[str, str]]:
        """How many tasks changed the file or folder, and when the latest of them did.

        `former` has the file's earlier names, each with the time until which it had it.
        """
        names = msgspec.json.encode(former or {}).decode()
        rows = self._database.execute(
            "WITH found AS MATERIALIZED"
            f" (SELECT DISTINCT task_id, changed FROM ({_changes_of(path)}))"
            " SELECT task_id, changed, (SELECT count(*) FROM found) FROM found"
            " ORDER BY changed DESC LIMIT :limit",
            {"project": project_root, "path": path, "limit": limit, "former": names},
        ).fetchall()
        return rows[0][2] if rows else 0, {task_id: changed for task_id, changed, _ in rows}

    def has_changed(self, project_root: str, path: str) -> bool:
        values = {"project": project_root, "path": path, "former": "{}"}
        return any(self._database.execute(f"{_changes_of(path)} LIMIT 1", values))

    def first_task(self, project_root: str) -> Task | None:
        found = self._all(Task, "tasks WHERE project_root = ? ORDER BY rowid LIMIT 1", project_root)
        return found[0] if found else None

    def paths_ending(self, project_root: str, name: str, limit: int) -> list[str]:
        """Whatever their case."""
        rows = self._database.execute(
            "SELECT DISTINCT path FROM changes WHERE project_root = ?1"
            " AND substr('/' || path, -length(?2) - 1) = '/' || ?2 COLLATE NOCASE LIMIT ?3",
            (project_root, name, limit),
        )
        return [path for (path,) in rows]

    def task(self, task_id: str) -> Task:
        return self._all(Task, "tasks WHERE id = ?", task_id)[0]

    def children(self, task_id: str) -> list[str]:
        query = "SELECT id FROM tasks WHERE parent_id = ? ORDER BY rowid"
        return [child for (child,) in self._database.execute(query, (task_id,))]

    def ancestors(self, task: Task) -> list[Task]:
        """The parent first."""
        return self.family(task.parent_id) if task.parent_id else []

    def family(self, task_id: str) -> list[Task]:
        """The task and its ancestors, or nothing if the ledger lacks it."""
        found = self._all(Task, "tasks WHERE id = ?", task_id)
        return [*found, *self.ancestors(found[0])] if found else []

    def projects(self) -> list[str]:
        query = "SELECT DISTINCT project_root FROM tasks"
        return [root for (root,) in self._database.execute(query)]

    def open_tasks(self) -> int:
        query = "SELECT count(*) FROM tasks WHERE status NOT IN ('landed', 'rejected')"
        return int(self._database.execute(f"{query} AND parent_id IS NULL").fetchone()[0])

    def runs(self, task_id: str) -> list[Run]:
        return self._all(Run, "runs WHERE task_id = ? ORDER BY rowid", task_id)

    def verdicts(self, task_id: str) -> list[Event[Verdict]]:
        return self._all(Event[Verdict], _TOLD, task_id, Verdict.kind)

    def responses(self, task_id: str) -> list[str]:
        return [each.payload.text for each in self._all(Event[Answer], _TOLD, task_id, Answer.kind)]

    def _all(self, kind: type[R], source: str, *values: object) -> list[R]:
        return records(self._database, kind, source, *values)


@contextlib.contextmanager
def past_of(ledger: Path) -> Iterator[Past]:
    with reading(ledger) as database:
        yield Past(database)
