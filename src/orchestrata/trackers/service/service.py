"""The one authority over a workflow's claims: it polls, and gives each issue its next step."""

import asyncio
import collections
import contextlib
import functools
import time
from collections.abc import Sequence
from datetime import datetime

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.issues import Issue, Reply, TrackerError, Workflow
from orchestrata.domain.records import ACTIVE
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.stamps import stamp_of
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.places import Places
from orchestrata.trackers.registry import tracker_for
from orchestrata.trackers.service import outcomes, rules, steps, tools
from orchestrata.trackers.service.activity import Activity
from orchestrata.trackers.service.case import Case, new_claim
from orchestrata.trackers.service.logs import log, tell
from orchestrata.trackers.service.setting import Setting
from orchestrata.trackers.workflow.source import WorkflowSource

# Our clock and the tracker's may differ by this much.
_SKEW_SECONDS = 900


class Service:
    """Each issue's step runs by itself, so that a slow hook holds up no other."""

    def __init__(
        self, kernel: Kernel, source: WorkflowSource, workflow: Workflow, places: Places, once: bool
    ) -> None:
        self._services = services = kernel.services
        self._trackers: list[Tracker] = []
        tracker = self._tracker_for(workflow, source)
        self.setting = Setting(kernel, source, workflow, tracker, places, self._take_slot, once)
        self.activity = Activity(services, self._task_ids, self._changed)
        claims = services.ledger.claims(workflow.path)
        self.cases = {claim.issue.id: Case(self.setting, claim) for claim in claims}
        self._stepping: dict[str, asyncio.Task[None]] = {}
        self._starting: set[str] = set()
        self._changed_ids: set[str] = set()
        self._unordered: dict[str, str | None] = {}
        self._problems: tuple[str, ...] = ()
        self._wake = asyncio.Event()
        self._next_poll = self._not_before = 0.0
        tools.register(services.tools, self.case_of)

    def case_of(self, task_id: str) -> Case | None:
        return next((case for case in self.cases.values() if case.claim.task_id == task_id), None)

    def refresh(self) -> bool:
        """Poll at once. Returns whether that had been asked for already."""
        was_asked, self._next_poll = self._next_poll == 0, 0
        self._wake.set()
        return was_asked

    async def run(self) -> None:
        await self._sweep()
        while True:
            await self._tick()
            await self._rest()

    async def run_one(self, identifier: str) -> Case:
        """Until its task has settled or needs a person, and that has been reported."""
        issue = await self.setting.tracker.find(identifier)
        if issue is None:
            raise UsageError(f"The tracker has no issue {identifier}.")
        if issue.id not in self.cases and not self.setting.is_eligible(issue):
            raise UsageError(
                f"{issue.identifier} is not for this workflow: it is {issue.state}, lacks a "
                "required label or is blocked.",
                f"The active states are {', '.join(self.setting.tracker.active_states)}.",
            )
        case = self.cases.setdefault(issue.id, Case(self.setting, new_claim(self.setting, issue)))
        if case.claim.error:
            case.claim.due = 0
        since = stamp_of(0)
        while True:
            case.issue = issue
            replies = await self.setting.tracker.replies([issue], since) if issue else []
            before = case.task
            await self._take(case, replies)
            self._starting.clear()
            if case.task == before and not (before and before.status in ACTIVE):
                return case
            if (task := case.task) and task.status in ACTIVE:
                self._next_poll = time.time() + self.setting.workflow.poll_seconds
                await self._rest()
                self._changed_ids.clear()
                await self._stop_stalled()
            with contextlib.suppress(TrackerError):
                issue = next(iter(await self.setting.tracker.by_ids([case.claim.issue.id])), None)

    async def close(self) -> None:
        for stepping in self._stepping.values():
            stepping.cancel()
        await asyncio.gather(*self._stepping.values(), return_exceptions=True)
        for tracker in self._trackers:
            await tracker.close()

    async def _sweep(self) -> None:
        """Folders of issues that ended with no claim on record. The others go at the first tick."""
        setting = self.setting
        if setting.workflow.hooks.after_create is None:
            return
        try:
            for issue in await setting.tracker.by_states(setting.tracker.terminal_states):
                if issue.id not in self.cases:
                    await setting.places.remove(
                        setting.workflow, issue.identifier, None, setting.env
                    )
        except OrchestrataError as error:
            tell("sweep_failed", error=error)

    async def _tick(self) -> None:
        """A tracker that fails stops no running work, and starts none."""
        await self._reload()
        await self._stop_stalled()
        now = time.time()
        if now < self._not_before:
            return
        is_poll = now >= self._next_poll
        idle = {i: case for i, case in self.cases.items() if i not in self._stepping}
        wanted = {i: c for i, c in idle.items() if is_poll or self._needs_a_step(i, c, now)}
        self._changed_ids -= wanted.keys()
        if is_poll:
            self._next_poll = now + self.setting.workflow.poll_seconds
        try:
            await self._fetch_and_step(wanted, is_poll)
        except TrackerError as error:
            self._not_before = error.retry_at or self._next_poll
            self._next_poll = max(self._next_poll, self._not_before)
            tell("poll_failed", error=error)

    def _needs_a_step(self, issue_id: str, case: Case, now: float) -> bool:
        return issue_id in self._changed_ids or (_is_timed(case) and (case.claim.due or 0) <= now)

    async def _fetch_and_step(self, cases: dict[str, Case], is_poll: bool) -> None:
        setting, tracker = self.setting, self.setting.tracker
        active = await tracker.by_states(tracker.active_states) if is_poll else []
        issues = {issue.id: issue for issue in active}
        issues |= {each.id: each for each in await tracker.by_ids([*cases.keys() - issues.keys()])}
        known = [issues[issue_id] for issue_id in cases if issue_id in issues]
        since = min((case.claim.since for case in cases.values()), default="")
        replies = collections.defaultdict(list)
        for reply in await tracker.replies(known, _earlier(since)) if known else ():
            replies[reply.issue_id].append(reply)
        for issue_id, case in cases.items():
            case.issue = issues.get(issue_id)
        # Work that has begun comes before new work, and each in the specification's order.
        for issue_id in sorted(cases, key=lambda i: rules.rank(issues[i]) if i in issues else ()):
            self._spawn(issue_id, cases[issue_id], replies[issue_id])
        await asyncio.sleep(0)
        fresh = (
            issue for issue in active if issue.id not in self.cases and setting.is_eligible(issue)
        )
        for issue in sorted(fresh, key=rules.rank):
            if (
                self._unordered.get(issue.id, "") != issue.updated_at
                and self._claim(issue) is False
            ):
                break

    def _claim(self, issue: Issue) -> bool:
        """False once no slot is left for any state."""
        running = self._running()
        if rules.has_slot(issue.state, running, self.setting.workflow):
            self.cases[issue.id] = case = Case(self.setting, new_claim(self.setting, issue))
            case.issue = issue
            self._starting.add(issue.id)
            self._spawn(issue.id, case, ())
        return len(running) < self.setting.workflow.slots

    def _running(self) -> list[str]:
        active = set(self.setting.kernel.dispatcher.active)
        return [
            case.issue.state if case.issue else case.claim.state
            for issue_id, case in self.cases.items()
            if issue_id in self._starting
            or (
                case.claim.task_id in active
                and self._services.ledger.is_active(str(case.claim.task_id))
            )
        ]

    def _take_slot(self, issue: Issue) -> bool:
        if issue.id in self._starting or rules.has_slot(
            issue.state, self._running(), self.setting.workflow
        ):
            self._starting.add(issue.id)
        return issue.id in self._starting

    def _spawn(self, issue_id: str, case: Case, replies: Sequence[Reply]) -> None:
        self._stepping[issue_id] = stepping = asyncio.create_task(self._step(case, replies))
        stepping.add_done_callback(functools.partial(self._stepped, issue_id))

    async def _step(self, case: Case, replies: Sequence[Reply]) -> None:
        try:
            await self._take(case, replies)
            due, case.trouble = case.claim.due, None
            case.retry_at_poll = due is not None and due <= time.time()
        except OrchestrataError as error:
            case.retry_at_poll = True
            if case.trouble != (trouble := self._services.redactor.redact(str(error))):
                tell("step_failed", case.claim.issue, error=trouble)
            case.trouble = trouble
        except Exception:
            case.retry_at_poll = True
            log.exception("The step of %s failed", case.claim.issue.id)

    async def _take(self, case: Case, replies: Sequence[Reply]) -> None:
        claim, task = case.claim, case.task
        # A live run keeps the tracker and the tools that it began with.
        if not (task and task.id in self._services.live):
            case.setting = self.setting
        try:
            await steps.step(case, case.issue, replies)
            if not case.unheard(replies) and claim.since < _earlier(stamp_of(time.time())):
                claim.since = stamp_of(time.time())
        finally:
            await case.save()

    def _stepped(self, issue_id: str, _: object) -> None:
        del self._stepping[issue_id]
        case = self.cases[issue_id]
        self._starting.discard(issue_id)
        if case.claim.released:
            del self.cases[issue_id]
            self.activity.forget(str(case.claim.task_id))
        if case.claim.released and case.is_unordered and case.issue:
            self._unordered[issue_id] = case.issue.updated_at
            self._next_poll = min(self._next_poll, time.time() + 1)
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
            is_same = workflow.tracker == setting.workflow.tracker
            tracker = setting.tracker if is_same else self._tracker_for(workflow, setting.source)
            self.setting = setting._replace(workflow=workflow, tracker=tracker)
        except TrackerError as error:
            problems += (str(error),)
        if self.setting.workflow != setting.workflow:
            self._next_poll = self._not_before = 0
            tell("reloaded", path=workflow.path)
        for problem in set(problems) - set(self._problems):
            tell("reload_incomplete", error=problem)
        self._problems = problems

    def _tracker_for(self, workflow: Workflow, source: WorkflowSource) -> Tracker:
        self._trackers.append(tracker := tracker_for(workflow.tracker, source.env))
        for secret in tracker.secrets.values():
            self._services.redactor.add_secret(secret)
        return tracker

    async def _rest(self) -> None:
        """Until something is due. The file and the stalls are looked at every second."""
        waiting = (case for i, case in self.cases.items() if i not in self._stepping)
        dues = [
            case.claim.due or 0 for case in waiting if _is_timed(case) and not self.setting.once
        ]
        until = max(min([self._next_poll, *dues]), self._not_before)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(max(until - time.time(), 0), 1)):
                await self._wake.wait()
        self._wake.clear()


def _is_timed(case: Case) -> bool:
    """A retry that could not start when it was due waits for the next poll."""
    claim = case.claim
    return claim.due is not None and not case.retry_at_poll


def _earlier(stamp: str) -> str:
    return stamp_of(datetime.fromisoformat(stamp).timestamp() - _SKEW_SECONDS)
