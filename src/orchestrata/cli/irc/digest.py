"""The stream, for a channel: a few notices now and then, of where each task has got to."""

import asyncio
import collections
import contextlib
from typing import NoReturn

from orchestrata.cli.irc.projects import Project
from orchestrata.cli.render import standing
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Task
from orchestrata.fleet.irc import wording
from orchestrata.fleet.irc.channel import Channel

_LINES = 3
_PACES = 10


class Digest:
    """It is sent as notices, to which no bot may answer."""

    def __init__(self, channel: Channel, pace: float) -> None:
        self._channel = channel
        self._interval = pace * _PACES
        self._changed: dict[str, Project] = {}
        self._due = asyncio.Event()

    def changed(self, project: Project, task_id: str) -> None:
        self._changed[task_id] = project
        self._due.set()

    async def run(self) -> NoReturn:
        while True:
            await self._due.wait()
            self._due.clear()
            changed, self._changed = self._changed, {}
            tasks = []
            for task_id, project in changed.items():
                with contextlib.suppress(OrchestrataError):
                    tasks.append((project.name, await project.task(task_id)))
            if lines := lines_for([each for each in tasks if not each[1].parent_id]):
                await self._channel.tell(lines, "NOTICE")
            await asyncio.sleep(self._interval)


def lines_for(tasks: list[tuple[str, Task]]) -> list[str]:
    """Those that need a person come first, and the last line counts whatever does not fit."""
    tasks = sorted(
        tasks, key=lambda each: each[1].status not in ("waiting", "needs_work", "blocked")
    )
    shown = tasks if len(tasks) <= _LINES else tasks[: _LINES - 1]
    lines = [
        wording.line(f"[{project}]", f"{task.id} {standing(task)} - {task.title}")
        for project, task in shown
    ]
    counts = collections.Counter(task.status.replace("_", " ") for _, task in tasks[len(shown) :])
    more = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    return [*lines, f"[more] {more}"] if more else lines
