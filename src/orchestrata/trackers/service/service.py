"""The one authority over a workflow's claims: it polls, and gives each issue its next step."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Sequence

import msgspec

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.issues import Issue, Reply, TrackerError, Workflow
from orchestrata.domain.rewinds import Rewinds
from orchestrata.domain.text import some
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.stamps import stamp_of
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.places import Places
from orchestrata.trackers.registry import tracker_for
from orchestrata.trackers.service import outcomes, rules, steps, tools
from orchestrata.trackers.service.activity import Activity
from orchestrata.trackers.service.case import Case, new_claim
from orchestrata.trackers.service.logs import log, tell
from orchestrata.trackers.service.reading import earlier, read
from orchestrata.trackers.service.setting import Setting
from orchestrata.trackers.service.slots import Slots
from orchestrata.trackers.workflow.source import WorkflowSource


class Service:
    """Each issue's step runs by itself, so that a slow hook holds up no other."""

    def __init__(
        self, kernel: Kernel, source: WorkflowSource, workflow: Workflow, places: Places, once: bool
    ) -> None:
        self._services = services = kernel.services
        self._trackers: dict[bytes, Tracker] = {}
        tracker = self._tracker_for(workflow, source)
        self._slots = Slots(self._at_work)
        self.setting = Setting(kernel, source, workflow, tracker, places, self._slots, {}, once)
        self.activity = Activity(services, self._task_ids, self._changed)
        claims = services.ledger.claims(workflow.path)
        self.cases = {claim.issue.id: Case(self.setting, claim) for claim in claims}
        self._adopt(self.setting)
        self._stepping: dict[str, asyncio.Task[None]] = {}
        self._changed_ids: set[str] = set()
        self._problems: tuple[str, ...] = ()
        self._wake = asyncio.Event()
        self._next_poll = self._not_before = 0.0
        self._rewinds = Rewinds()
        tools.register(services.tools, self.case_of)

    def case_of(self, task_id: str) -> Case | None:
        return next((case for case in self.cases.values() if case.claim.task_id == task_id), None)

    def refresh(self) -> bool:
        """Poll at once. Returns whether that had been asked for already."""
        was_asked, self._next_poll = self._next_poll == 0, 0
        self._wake.set()
        return was_asked

    async def run(self) -> None:
        while True:
            await self._tick()
            dues = (c.claim.due or 0 for c in self._idle().values() if _is_timed(c))
            await self._rest(max(min([self._next_poll, *dues]), self._not_before))

    async def run_one(self, identifier: str) -> Case:
        """Until its task has settled or needs a person, and that has been reported."""
        issue = await self._wanted(identifier)
        case = self.cases.get(issue.id) or Case(self.setting, new_claim(self.setting, issue))
        self.cases = {issue.id: case}
        if case.claim.error:
            case.claim.due = 0
        while True:
            before = case.task
            try:
                _, replies = await read(self.setting.tracker, self.cases, with_active=False)
                if issue.id in replies:
                    await self._take(case, replies[issue.id])
            except TrackerError as error:
                if not self._at_work():
                    raise
                tell("poll_failed", error=error)
            if case.claim.released or (case.task == before and not self._at_work()):
                return case
            self._next_poll = time.time() + self.setting.workflow.poll_seconds
            while self._at_work() and time.time() < self._next_poll:
                await self._rest(self._next_poll)
                await self._stop_stalled()

    async def close(self) -> None:
        for stepping in self._stepping.values():
            stepping.cancel()
        await asyncio.gather(*self._stepping.values(), return_exceptions=True)
        for tracker in self._trackers.values():
            await tracker.close()

    async def _wanted(self, identifier: str) -> Issue:
        setting = self.setting
        issue = await setting.tracker.find(identifier)
        if issue is None:
            raise UsageError(f"The tracker has no issue {identifier}.")
        if issue.id not in self.cases and not setting.is_eligible(issue):
            raise UsageError(
                f"{issue.identifier} is not for this workflow: it is {issue.state}, lacks a "
                "required label or is blocked.",
                f"The active states are {', '.join(setting.tracker.active_states)}.",
            )
        if not await setting.ordered(issue):
            raise UsageError(
                f"Nobody with write access has written {issue.identifier}, or labelled it since "
                "it was last edited.",
                "Read it, and give it each required label, or with none `orchestrata`.",
            )
        return issue

    async def _tick(self) -> None:
        """A tracker that fails stops no running work, and starts none."""
        await self._reload()
        await self._stop_stalled()
        now = time.time()
        if now < self._not_before:
            return
        is_poll = now >= self._next_poll
        wanted = {i: c for i, c in self._idle().items() if is_poll or self._is_due(i, c, now)}
        self._changed_ids -= wanted.keys()
        if is_poll:
            self._next_poll = now + self.setting.workflow.poll_seconds
        try:
            await self._poll(wanted, is_poll)
        except TrackerError as error:
            self._not_before = self._next_poll = max(error.retry_at or 0, self._next_poll)
            tell("poll_failed", error=error)

    def _idle(self) -> dict[str, Case]:
        return {i: case for i, case in self.cases.items() if i not in self._stepping}

    def _is_due(self, issue_id: str, case: Case, now: float) -> bool:
        return issue_id in self._changed_ids or (_is_timed(case) and (case.claim.due or 0) <= now)

    async def _poll(self, cases: dict[str, Case], is_whole: bool) -> None:
        """Work that has begun comes before new work, and each in the specification's order."""
        active, replies = await read(self.setting.tracker, cases, with_active=is_whole)
        for case in sorted(cases.values(), key=lambda c: rules.rank(c.issue) if c.issue else ()):
            if case.claim.issue.id in replies:
                self._spawn(case, replies[case.claim.issue.id])
        await asyncio.sleep(0)
        fresh = (each for each in active if each.id not in cases and each.id not in self.cases)
        await self._claim(sorted(filter(self.setting.is_eligible, fresh), key=rules.rank))

    async def _claim(self, fresh: Sequence[Issue]) -> None:
        """Strangers' issues, however many, keep the next poll waiting for no longer than one."""
        setting, workflow = self.setting, self.setting.workflow
        used, until = self._slots.spoken_for(workflow), time.time() + workflow.poll_seconds
        for issue in fresh:
            if len(used) >= workflow.slots or time.time() > until:
                return
            if rules.has_slot(issue.state, used, workflow) and await setting.ordered(issue):
                self.cases[issue.id] = case = Case(setting, new_claim(setting, issue))
                case.issue = issue
                self._slots.take(issue, workflow)
                self._spawn(case, ())
                used = self._slots.spoken_for(workflow)

    def _at_work(self) -> dict[str, str]:
        active = set(self.setting.kernel.dispatcher.active)
        return {
            issue_id: case.issue.state if case.issue else case.claim.state
            for issue_id, case in self.cases.items()
            if (task_id := case.claim.task_id) in active
            and self._services.ledger.is_active(str(task_id))
        }

    def _spawn(self, case: Case, replies: Sequence[Reply]) -> None:
        issue_id = case.claim.issue.id
        self._stepping[issue_id] = stepping = asyncio.create_task(self._step(case, replies))
        stepping.add_done_callback(functools.partial(self._stepped, issue_id))

    async def _step(self, case: Case, replies: Sequence[Reply]) -> None:
        try:
            await self._take(case, replies)
            due, case.trouble = case.claim.due, None
            case.retry_at_poll = due is not None and due <= time.time()
        except OrchestrataError as error:
            case.stumble(error)
        except Exception:
            case.retry_at_poll = True
            log.exception("The step of %s failed", case.claim.issue.id)

    async def _take(self, case: Case, replies: Sequence[Reply]) -> None:
        claim, task, began = case.claim, case.task, stamp_of(time.time())
        # A live run keeps the tracker and the tools that it began with.
        if not (task and task.id in self._services.live):
            case.setting = self.setting
        try:
            await steps.step(case, case.issue, replies)
            is_caught_up = case.issue and not case.unheard(replies)
            if is_caught_up and claim.since < earlier(began):
                claim.since = began
        finally:
            await case.save()

    def _stepped(self, issue_id: str, _: object) -> None:
        del self._stepping[issue_id]
        case = self.cases[issue_id]
        self._slots.end_step(issue_id)
        if case.claim.released:
            del self.cases[issue_id]
            self.activity.forget(str(case.claim.task_id))
        self._wake.set()

    def _task_ids(self) -> set[str]:
        return {case.claim.task_id for case in self.cases.values() if case.claim.task_id}

    def _changed(self, task_id: str) -> None:
        case = self.case_of(task_id)
        if case and not self._services.ledger.is_active(task_id):
            self._changed_ids.add(case.claim.issue.id)
            self._wake.set()

    async def _stop_stalled(self) -> None:
        limit = self.setting.workflow.stall_seconds
        for task_id in self._task_ids() if limit else ():
            if self.activity.silence(task_id) > (limit or 0):
                async with self.setting.kernel.holding(task_id) as journal:
                    await self.setting.kernel.stop(journal, (outcomes.STALLED,))

    async def _reload(self) -> None:
        setting = self.setting
        workflow, problems = await setting.source.current(), setting.source.problems
        try:
            if workflow != setting.workflow:
                tracker = self._tracker_for(workflow, setting.source)
                self._adopt(setting._replace(workflow=workflow, tracker=tracker))
                self._next_poll = self._not_before = 0
                tell("reloaded", path=workflow.path)
        except TrackerError as error:
            problems += (str(error),)
        for problem in set(problems) - set(self._problems):
            tell("reload_incomplete", error=problem)
        self._problems = problems

    def _adopt(self, setting: Setting) -> None:
        """Issue 1 of another repository must not get the task and the folder of this one's."""
        source = setting.issue_source
        if others := [c.claim for c in self.cases.values() if c.claim.issue_source != source]:
            raise TrackerError(
                "invalid_tracker_config",
                f"This file still has open issues in {others[0].issue_source}: "
                f"{some([claim.issue.identifier for claim in others])}.",
                "Go back to that tracker and close them, or give the file another name.",
            )
        self.setting = setting
        for case in self.cases.values():
            case.release_hold()

    def _tracker_for(self, workflow: Workflow, source: WorkflowSource) -> Tracker:
        """Each is kept to the end, as a live run may be using it."""
        key = msgspec.json.encode(workflow.tracker)
        if key not in self._trackers:
            self._trackers[key] = tracker_for(workflow.tracker, source.env)
        for secret in self._trackers[key].secrets.values():
            self._services.redactor.add_secret(secret)
        return self._trackers[key]

    async def _rest(self, until: float) -> None:
        """The file and the stalls are looked at every second."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(max(until - time.time(), 0), 1)):
                await self._wake.wait()
        self._wake.clear()
        if back := self._rewinds.seconds():
            self._next_poll, self._not_before = self._next_poll - back, self._not_before - back
            for case in self.cases.values():
                case.set_back(back)


def _is_timed(case: Case) -> bool:
    """A retry that could not start when it was due waits for the next poll."""
    claim = case.claim
    return claim.due is not None and not case.retry_at_poll
