"""The queue: work starts in order, as slots come free."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

Work = Callable[[], Coroutine[Any, Any, None]]

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self) -> None:
        self._slots = 1
        self._queued: dict[str, Work] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._families: dict[str, tuple[str, int]] = {}
        self._aside: set[str] = set()
        self._remote: set[str] = set()
        self._away: set[str] = set()
        self._returning: dict[str, asyncio.Future[None]] = {}

    @property
    def active(self) -> list[str]:
        return [*self._queued, *self._running]

    def submit(
        self,
        task_id: str,
        work: Work,
        slots: int,
        family: str | None = None,
        *,
        remote: bool = False,
    ) -> None:
        """`slots` is the concurrency limit as it now stands, or else a `family`'s own.

        `remote` tasks share as many slots again, for their `setup` and checks on this machine.
        """
        if remote:
            self._remote.add(task_id)
        if family:
            self._families[task_id] = family, slots
        else:
            self._slots = slots
        self._queued[task_id] = work
        self._fill()

    async def withdraw(self, *task_ids: str) -> None:
        """Stop the tasks, and wait until they have cleaned up."""
        for task_id in task_ids:
            if self._queued.pop(task_id, None):
                self._families.pop(task_id, None)
                self._remote.discard(task_id)
        running = [self._running[task_id] for task_id in task_ids if task_id in self._running]
        for each in running:
            if not each.cancelling():
                each.cancel()
        if running:
            await asyncio.wait(running)

    async def settled(self, task_id: str) -> None:
        """Wait for the last steps of a task whose final status is already recorded."""
        if task_id in self._running:
            await asyncio.wait([self._running[task_id]])

    def step_aside(self, task_id: str) -> None:
        """Free the slot of a task that waits for someone else."""
        self._aside.add(task_id)
        if returning := self._returning.pop(task_id, None):
            returning.set_result(None)
        self._fill()

    def step_back(self, task_id: str) -> asyncio.Future[None]:
        """Done once the task has a slot again, ahead of the queue, or steps aside once more."""
        self._returning[task_id] = returning = asyncio.get_running_loop().create_future()
        self._fill()
        return returning

    @contextlib.asynccontextmanager
    async def away(self, task_id: str) -> AsyncIterator[None]:
        """While another machine does its work, a task needs no slot, unless it is a family's."""
        self._away.add(task_id)
        self._fill()
        try:
            yield
        finally:
            self._away.discard(task_id)
        self._aside.add(task_id)
        await asyncio.shield(self.step_back(task_id))

    def relocate(self, task_id: str, *, remote: bool) -> asyncio.Future[None] | None:
        """Trade a remote slot for a local one, or the reverse. Gives the wait, if there is one."""
        if remote == (task_id in self._remote):
            return None
        self._remote ^= {task_id}
        self._aside.add(task_id)
        back = self.step_back(task_id)
        return None if back.done() else back

    def _has_room(self, task_id: str) -> bool:
        if task_id not in self._families:
            here = self._running.keys() - self._aside - self._away
            rivals = here & self._remote if task_id in self._remote else here - self._remote
            return task_id in self._away or len(rivals) < self._slots
        family = self._families[task_id]
        working = self._running.keys() - self._aside
        return sum(self._families.get(each) == family for each in working) < family[1]

    def _fill(self) -> None:
        for task_id in filter(self._has_room, list(self._returning)):
            self._aside.discard(task_id)
            self._returning.pop(task_id).set_result(None)
        for task_id in filter(self._has_room, list(self._queued)):
            self._running[task_id] = running = asyncio.create_task(self._queued.pop(task_id)())
            running.add_done_callback(functools.partial(self._finished, task_id))

    def _finished(self, task_id: str, running: asyncio.Task[None]) -> None:
        del self._running[task_id]
        self._aside.discard(task_id)
        self._remote.discard(task_id)
        self._families.pop(task_id, None)
        self._returning.pop(task_id, None)
        if not running.cancelled() and (error := running.exception()):
            log.error("Task %s ended without a status", task_id, exc_info=error)
        self._fill()
