"""A live run's waits for a person or a child. They use neither its timeout nor its slot."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from orchestrata.domain.events import Payload
from orchestrata.domain.records import WaitingFor
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.tasks.scheduler import Scheduler
from orchestrata.sandbox.clock import Clock

T = TypeVar("T")


class Need(NamedTuple):
    """Something that only a person can give. `owner` is the task that wants it."""

    kind: WaitingFor
    reason: str
    owner: str
    outcome: asyncio.Future[Any]


class Waits:
    """A child's needs are its parent's too, since the user follows the parent.

    `patience` is how long, in all, it waits for a person who does not come.
    """

    def __init__(
        self, scheduler: Scheduler, journal: Journal, parent: "Waits | None", patience: float
    ) -> None:
        self.clock: Clock | None = None
        self.needs: list[Need] = []
        self._scheduler = scheduler
        self._journal = journal
        self._parent = parent
        self._waiters = 0
        self._patience = patience
        self._unanswered_seconds = 0.0
        self._waited = 0.0
        self._aside_since: float | None = None

    def time(self) -> float:
        """A monotonic clock that stands still during waits."""
        return (self._aside_since or time.monotonic()) - self._waited

    async def for_person(
        self, kind: WaitingFor, reason: str, outcome: asyncio.Future[T], too_late: Callable[[], T]
    ) -> T:
        """The task is `waiting` until the outcome is set, or else `too_late` stands in for it."""
        if self._unanswered_seconds >= self._patience:
            return too_late()
        need, started = Need(kind, reason, self._journal.task.id, outcome), time.monotonic()
        async with self.aside():
            for each in self._with_parents():
                each.needs.append(need)
                each._show()
            try:
                await asyncio.wait([outcome], timeout=self._patience - self._unanswered_seconds)
            finally:
                self._unanswered_seconds = (
                    0 if outcome.done() else self._unanswered_seconds + time.monotonic() - started
                )
                self.withdraw(outcome)
            # A slot may be long in coming, so this is settled first.
            return outcome.result() if outcome.done() else too_late()

    def withdraw(self, outcome: asyncio.Future[Any]) -> None:
        """Stop showing a need. Whoever meets it calls this, so that the status changes at once."""
        for each in self._with_parents():
            each.needs = [need for need in each.needs if need.outcome is not outcome]
            each._show()

    def tell(self, payload: Payload) -> asyncio.Future[None]:
        """Record an event here, and in every task above."""
        return [each._journal.record(payload) for each in self._with_parents()][-1]

    @contextlib.asynccontextmanager
    async def aside(self) -> AsyncIterator[None]:
        """Give up the slot and stop the clock. The last such block to end waits for a slot."""
        self._waiters += 1
        self._aside_since = self._aside_since or time.monotonic()
        self._scheduler.step_aside(self._journal.task.id)
        if self.clock:
            self.clock.stop()
        try:
            yield
        finally:
            self._waiters -= 1
            back = None if self._waiters else self._step_back()
        if back:
            await asyncio.shield(back)

    def _step_back(self) -> asyncio.Future[None]:
        back = self._scheduler.step_back(self._journal.task.id)
        back.add_done_callback(self._stepped_back)
        if not back.done() and self.clock:
            self._journal.become("queued")
        return back

    def _stepped_back(self, _: object) -> None:
        if self._aside_since and not self._waiters:
            self._waited += time.monotonic() - self._aside_since
            self._aside_since = None
        if self.clock and not self._waiters:
            self.clock.start()
            if self._journal.task.status == "queued":
                self._journal.become("running")

    @contextlib.contextmanager
    def timed_by(self, clock: Clock) -> Iterator[None]:
        """While the block lasts, waits stop this sandbox's clock."""
        self.clock = clock
        try:
            yield
        finally:
            self.clock = None
            if self._journal.task.status == "queued":
                self._journal.become("running")

    def _with_parents(self) -> list["Waits"]:
        return [self, *(self._parent._with_parents() if self._parent else ())]

    def _show(self) -> None:
        task = self._journal.task
        reasons = tuple(
            need.reason if need.owner == task.id else f"From its child {need.owner}: {need.reason}"
            for need in self.needs
        )
        if reasons and reasons != task.reasons:
            self._journal.become("waiting", reasons=reasons, waiting_for=self.needs[0].kind)
        elif not reasons and task.status == "waiting":
            self._journal.become("running")
