"""Following the pull requests of `approve --pr`, for as long as the daemon is up.

A workflow follows those of its own issues. The HTTP stack is imported only once there is one.
"""

import asyncio
import functools
import logging

from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Event
from orchestrata.domain.places import Env
from orchestrata.domain.pulls import Held, token_in
from orchestrata.domain.records import CLOSED, OPEN, Task
from orchestrata.domain.requests import Approve
from orchestrata.domain.threads import Wait, imported, wait_at_most
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.tasks import lifecycle
from orchestrata.ledger.rows import Record

_POLL_SECONDS = 60
# For each pull request, so that no number of commands can reach GitHub's secondary limit.
_REST_SECONDS = 1
_SETTLED = ("resolved", "waiting", "needs_work", "blocked")

log = logging.getLogger(__name__)


class Follower:
    """Each task is followed with the latest environment that had a token, kept only in memory."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._envs: dict[str, Env] = {}
        self._due = asyncio.Event()
        self._loop: asyncio.Task[None] | None = None
        self._closed = False

    async def approve(self, task_id: str, env: Env, params: Approve, wait: Wait) -> Task:
        await _load()
        from orchestrata.kernel.delivery.publishing import publish

        try:
            return await publish(
                self._kernel,
                task_id,
                env,
                by_person=True,
                commit=params.commit,
                with_mine=params.with_mine,
                wait=wait,
            )
        except Held:
            return self._kernel.stored(task_id)
        finally:
            self.offer(env, self._kernel.stored(task_id).project_root)

    def offer(self, env: Env, project_root: str | None = None) -> None:
        """Look at the project's pull requests now, and from now on."""
        ledger = self._kernel.services.ledger
        if self._closed or not token_in(env):
            return
        for task in ledger.tasks(project_root=project_root, statuses=OPEN):
            if task.pull_request and not task.issue:
                self._envs[task.id] = env
                self._due.set()
        if self._envs and self._loop is None:
            ledger.writer.followers.append(self._committed)
            self._loop = asyncio.create_task(self._follow())

    async def close(self) -> None:
        self._closed = True
        if self._loop:
            self._loop.cancel()
            await asyncio.wait([self._loop])

    def _committed(self, batch: list[Record]) -> None:
        for each in batch:
            if isinstance(each, Event) and each.task_id in self._envs and each.kind in _SETTLED:
                self._due.set()

    async def _follow(self) -> None:
        await _load()
        while True:
            self._due.clear()
            for task_id, env in [*self._envs.items()]:
                try:
                    await self._note(task_id, await self._update(task_id, env))
                except Exception:
                    log.exception("The pull request of %s could not be followed", task_id)
                if self._kernel.stored(task_id).status in CLOSED:
                    del self._envs[task_id]
            await asyncio.sleep(_REST_SECONDS * len(self._envs))
            await wait_at_most(self._due, _POLL_SECONDS)

    async def _update(self, task_id: str, env: Env) -> str | None:
        """Push, then look for news, even if the push failed. Returns what went wrong."""
        from orchestrata.kernel.delivery.following import follow_up
        from orchestrata.kernel.delivery.publishing import publish

        problem = None
        try:
            if lifecycle.LAND.applies(self._kernel.stored(task_id)):
                await publish(self._kernel, task_id, env, by_person=False)
        except OrchestrataError as error:
            problem = None if isinstance(error, Held) else str(error)
        try:
            await follow_up(self._kernel, task_id, env)
        except OrchestrataError as error:
            problem = problem or str(error)
        return problem

    async def _note(self, task_id: str, problem: str | None) -> None:
        async with self._kernel.holding(task_id) as journal:
            pull = journal.task.pull_request
            if pull and pull.state == "open" and pull.problem != problem:
                await journal.record(pull_request=replace(pull, problem=problem))


@functools.cache
def follower_of(kernel: Kernel) -> Follower:
    return Follower(kernel)


async def _load() -> None:
    await imported("orchestrata.kernel.delivery.following")
