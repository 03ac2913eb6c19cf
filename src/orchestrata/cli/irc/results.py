"""Telling whoever gave an order how its task stands, until it settles."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from orchestrata.cli.irc.projects import Project
from orchestrata.cli.render import standing
from orchestrata.domain.backoff import pauses
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import OneTask, Review
from orchestrata.domain.text import some
from orchestrata.fleet.irc import patches, wording
from orchestrata.fleet.irc.channel import Channel
from orchestrata.redaction.redactor import Redactor

_SUMMARY_LINES, _ANSWER_LINES = 3, 20
_LONGEST_RETRY_SECONDS = 30


class Asker(NamedTuple):
    nick: str
    account: str


class Results:
    """`redactor` is for what has not been through the ledger."""

    def __init__(
        self,
        channel: Channel,
        tasks: asyncio.TaskGroup,
        patches_for: Sequence[str],
        redactor: Redactor,
    ) -> None:
        self._channel = channel
        self._tasks = tasks
        self._patches_for = patches_for
        self._redactor = redactor
        self._following: dict[str, dict[Asker, tuple[asyncio.Event, asyncio.Task[None]]]] = {}

    async def answer(self, nick: str, word: str, text: str) -> None:
        await self._channel.tell([wording.line(f"{nick}: {word}", self._redactor.redact(text))])

    def follow(self, project: Project, task_id: str, asker: Asker) -> None:
        self.forget(task_id, asker)
        changed = asyncio.Event()
        following = self._tasks.create_task(self._follow(project, task_id, asker, changed))
        self._following.setdefault(task_id, {})[asker] = changed, following

    def forget(self, task_id: str, asker: Asker) -> bool:
        askers = self._following.get(task_id, {})
        if found := askers.pop(asker, None):
            found[1].cancel()
        if not askers:
            self._following.pop(task_id, None)
        return found is not None

    def changed(self, task_id: str) -> None:
        for changed, _ in self._following.get(task_id, {}).values():
            changed.set()

    async def _follow(
        self, project: Project, task_id: str, asker: Asker, changed: asyncio.Event
    ) -> None:
        told, retries = None, pauses(1, _LONGEST_RETRY_SECONDS, settled=_LONGEST_RETRY_SECONDS)
        while True:
            changed.clear()
            try:
                task = await project.task(task_id)
            except OrchestrataError:
                await asyncio.sleep(next(retries))
                continue
            before, told = told, (task.status, task.attempts, task.reasons)
            if task.status not in ACTIVE and told != before:
                await self._channel.tell(await self._lines(project, task, asker))
            if task.status not in (*ACTIVE, "waiting") and not changed.is_set():
                self.forget(task_id, asker)
                return
            await changed.wait()

    async def _lines(self, project: Project, task: Task, asker: Asker) -> list[str]:
        to, word, said = f"{asker.nick}:", _word(task), f"{task.id} {standing(task)}"
        if task.commit and word in ("DONE", "WAITING"):
            said += f", commit {task.commit[:12]} ({some(task.artifacts, 3)})"
        said = ". ".join([said, *(reason.rstrip(".") for reason in task.reasons)])
        if word != "DONE":
            return [wording.line(f"{to} {word}", said)]
        most = _ANSWER_LINES if task.read_only else _SUMMARY_LINES
        lines = [] if task.status == "landed" else wording.lines(f"{to} NOTE", task.summary, most)
        if task.commit and any(wording.same(asker.account, each) for each in self._patches_for):
            try:
                review = await project.client.call("task.review", OneTask(task.id), Review)
                pieces = patches.packed(review.diff, self._redactor)
                lines += [f"{to} PATCH {piece}" for piece in pieces]
            except OrchestrataError as error:
                word, said = "FAILED", f"{said}. {error.cause}"
        return [*lines, wording.line(f"{to} {word}", said)]


def _word(task: Task) -> str:
    if task.status == "waiting":
        return "QUESTION" if task.waiting_for == "answer" else "WAITING"
    return "DONE" if task.status in ("resolved", "landed") else "FAILED"
