"""The polling loop. It claims new issues, and gives each claimed one its next step."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Sequence

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue, Reply, TrackerError, Workflow
from orchestrata.domain.rewinds import Rewinds
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.places import Places
from orchestrata.trackers.service import rules, steps, tools
from orchestrata.trackers.service.activity import Activity
from orchestrata.trackers.service.case import Case, new_claim
from orchestrata.trackers.service.cases import Cases
from orchestrata.trackers.service.context import Context
from orchestrata.trackers.service.logs import log, tell
from orchestrata.trackers.service.reading import read
from orchestrata.trackers.service.reloading import Reloader
from orchestrata.trackers.workflow.source import WorkflowSource


class Service:
    """Each issue's step runs by itself, so that a slow hook holds up no other."""

    def __init__(
        self, kernel: Kernel, source: WorkflowSource, workflow: Workflow, places: Places, once: bool
    ) -> None:
        self.cases = Cases(kernel)
        self._reloader = Reloader(kernel, source, workflow, places, self.cases, once=once)
        self.activity = Activity(kernel, self.cases, self._on_settled)
        self._stepping: dict[str, asyncio.Task[None]] = {}
        # The issues whose task has settled since their last step.
        self._settled: set[str] = set()
        self._wake = asyncio.Event()
        self._next_poll = self._not_before = 0.0
        self._rewinds = Rewinds()
        tools.register(kernel.services.tools, self.cases.of_task)

    @property
    def context(self) -> Context:
        return self._reloader.context

    def refresh(self) -> bool:
        """Poll at once. Returns whether that had been asked for already."""
        was_asked, self._next_poll = self._next_poll == 0, 0
        self._wake.set()
        return was_asked

    async def run(self) -> None:
        while True:
            if await self._reloader.reload():
                self._next_poll = self._not_before = 0
            await self.activity.stop_stalled(self.context.workflow)
            if time.time() >= self._not_before:
                await self._tick()
            retries = [case.retry_at for case in self._idle().values() if case.retry_at is not None]
            await self.rest(max(min([self._next_poll, *retries]), self._not_before) - time.time())

    async def rest(self, seconds: float) -> None:
        """Until a step ends or a task settles, and for a second at most.

        So an edit of the file, a stall, and a clock that was set back are all seen within that.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(max(seconds, 0), 1)):
                await self._wake.wait()
        self._wake.clear()
        if back := self._rewinds.seconds():
            self._next_poll, self._not_before = self._next_poll - back, self._not_before - back
            for case in self.cases.values():
                case.set_back(back)

    async def close(self) -> None:
        self.activity.close()
        for stepping in self._stepping.values():
            stepping.cancel()
        await asyncio.gather(*self._stepping.values(), return_exceptions=True)
        await self._reloader.close()

    async def _tick(self) -> None:
        """A poll reads every issue. Between polls, only those are read whose step is due.

        A tracker that fails stops no running work, and starts none.
        """
        now = time.time()
        is_poll = now >= self._next_poll
        due = {
            issue_id: case
            for issue_id, case in self._idle().items()
            if is_poll or issue_id in self._settled or case.is_retry_due(now)
        }
        self._settled -= due.keys()
        if is_poll:
            self._next_poll = now + self.context.workflow.poll_seconds
        try:
            await self._read_and_step(due, is_poll=is_poll)
        except TrackerError as error:
            self._not_before = self._next_poll = max(error.retry_at or 0, self._next_poll)
            tell("poll_failed", error=error)

    async def _read_and_step(self, cases: dict[str, Case], *, is_poll: bool) -> None:
        """Work that has begun comes before new work, and each in the specification's order."""
        active, replies = await read(self.context.tracker, cases, with_active=is_poll)
        for case in sorted(cases.values(), key=lambda c: rules.rank(c.issue) if c.issue else ()):
            if case.claim.issue.id in replies:
                self._start_step(case, replies[case.claim.issue.id])
        # This lets those steps take their slots first.
        await asyncio.sleep(0)
        fresh = (each for each in active if each.id not in cases and each.id not in self.cases)
        await self._claim(sorted(filter(self.context.is_eligible, fresh), key=rules.rank))

    async def _claim(self, fresh: Sequence[Issue]) -> None:
        """Finding out who ordered an issue can cost requests, so this ends at the next poll."""
        context, workflow = self.context, self.context.workflow
        used, until = context.slots.spoken_for(workflow), time.time() + workflow.poll_seconds
        for issue in fresh:
            if len(used) >= workflow.slots or time.time() > until:
                return
            if rules.has_slot(issue.state, used, workflow) and await context.ordered(issue):
                self.cases[issue.id] = case = Case(context, new_claim(context, issue))
                case.issue = issue
                context.slots.take(issue, workflow)
                self._start_step(case, ())
                used = context.slots.spoken_for(workflow)

    def _idle(self) -> dict[str, Case]:
        return {i: case for i, case in self.cases.items() if i not in self._stepping}

    def _start_step(self, case: Case, replies: Sequence[Reply]) -> None:
        issue_id = case.claim.issue.id
        self._stepping[issue_id] = stepping = asyncio.create_task(self._step(case, replies))
        stepping.add_done_callback(functools.partial(self._on_stepped, issue_id))

    async def _step(self, case: Case, replies: Sequence[Reply]) -> None:
        try:
            await steps.step(case, self.context, replies)
            due, case.trouble = case.claim.due, None
            case.waits_for_poll = due is not None and due <= time.time()
        except OrchestrataError as error:
            case.note_trouble(error)
        except Exception:
            case.waits_for_poll = True
            log.exception("The step of %s failed", case.claim.issue.id)

    def _on_stepped(self, issue_id: str, _: object) -> None:
        del self._stepping[issue_id]
        case = self.cases[issue_id]
        self.context.slots.end_step(issue_id)
        if case.claim.released:
            del self.cases[issue_id]
            self.activity.forget(str(case.claim.task_id))
        self._wake.set()

    def _on_settled(self, case: Case) -> None:
        self._settled.add(case.claim.issue.id)
        self._wake.set()
