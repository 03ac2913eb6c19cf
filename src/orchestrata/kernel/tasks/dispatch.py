"""Getting a task into the queue with all that it needs, and out of it again."""

import functools
from collections.abc import Awaitable, Mapping
from typing import Any

from msgspec.structs import replace

from orchestrata.config.agents import Choice
from orchestrata.config.overlay import OVERLAY_VARIABLE
from orchestrata.config.providers import missing_keys
from orchestrata.config.settings import REMOTE_KINDS
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import IssueRef
from orchestrata.domain.records import ACTIVE, RunStatus
from orchestrata.domain.underway import Over, SentBack
from orchestrata.kernel.agents import keys
from orchestrata.kernel.agents.hiring import hire
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.delivery.push_retries import PushRetries
from orchestrata.kernel.executor import Executor
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal, Told
from orchestrata.kernel.run import govern
from orchestrata.kernel.running.asking import asks
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.brief_changes import with_brief
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.kernel.tasks.notifying import Notifier
from orchestrata.kernel.tasks.planning import plan
from orchestrata.workspace.repository import Repository

_UNRECONCILED = "It goes on when `orchestrata serve {}` finds its issue still open."
_SUSPECT_CRASHES = 3


class Dispatcher:
    def __init__(self, services: Services) -> None:
        self.push_retries = PushRetries()
        self._services = services
        self._scheduler = services.scheduler
        self._notifier = Notifier(services)
        self._journals: dict[str, Journal] = {}
        self._jobs: dict[str, Job] = {}
        self._secrets: dict[str, dict[str, str]] = {}

    @property
    def active(self) -> list[str]:
        return self._scheduler.active

    async def prepare(
        self,
        brief: Brief,
        repository: Repository,
        base: str,
        env: Mapping[str, str],
        choice: Choice | None = None,
    ) -> tuple[Job, Executor]:
        """Raises a `UsageError` for whatever is missing. Nothing has been stored by then."""
        if overlay := brief.env.get(OVERLAY_VARIABLE):
            env = {**env, OVERLAY_VARIABLE: overlay}
        job = await plan(self._services, brief, repository, base, env, choice)
        env = job.env
        if job.parent is None:
            self._notifier.watch(brief.task_id, job.notify, env)
        for said in (brief.intent.text, *brief.responses):
            self._services.redactor.note(said)
        executor = await hire(job, env)
        if not brief.flow:
            brief.intent = replace(brief.intent, agent=job.choice.name)
        self._secrets[brief.task_id] = keys.sort_environment(job, env)
        return job, executor

    async def enqueue(
        self,
        job: Job,
        journal: Journal,
        executor: Executor,
        *told: Told,
        reasons: tuple[str, ...] = (),
        **changes: Any,
    ) -> None:
        task_id = journal.task.id
        async with with_brief(self._services, job.brief):
            await journal.become(
                "queued",
                *told,
                Over(task_id),
                *([job.routed] if job.routed else []),
                reasons=reasons,
                driver=executor.driver,
                degraded=False,
                login=job.choice.login.name if job.choice.login else journal.task.login,
                refused_hosts=(),
                **changes,
            )
        self._journals[task_id], self._jobs[task_id] = journal, job
        work = functools.partial(self._govern, job, journal, executor)
        root = job.root.brief
        workflow = root.issue.workflow if root.issue else None
        family = root.task_id if "concurrency" in root.intent.limits else workflow
        slots = job.limits.concurrency
        if job.brief.crashes >= _SUSPECT_CRASHES:
            # Taking turns tells the task that kills the daemon from those that only ran beside it.
            family, slots = "suspects", 1
        if (kind := job.choice.agent.kind) == "irc":
            # Each has a connection of its own, and a server allows one host only a few.
            family = family or kind
        self._scheduler.submit(task_id, work, slots, family, remote=kind in REMOTE_KINDS)

    async def carry_on(
        self, journal: Journal, env: Mapping[str, str], reasons: tuple[str, ...] = ()
    ) -> None:
        """Queue a task that no person is starting. What stops it becomes its status."""
        task = journal.task
        try:
            brief = self._services.briefs.load(task.id)
            env = {**env, **brief.env}
            keys.require_secrets(brief.secret_names, env)
            repository = await repository_of(task.checkout, env)
            job, executor = await self.prepare(brief, repository, task.base, env)
        except keys.MissingKey as missing:
            reason = (
                f"It needs ${missing.name}, which is kept only in memory. It goes on by itself "
                "when any orchestrata command is run in this project with that variable set."
            )
            if task.issue:
                await _await_workflow(journal, task.issue)
            elif reason not in task.reasons:
                await journal.become("waiting", reasons=(*reasons, reason), waiting_for="key")
        except OrchestrataError as error:
            await journal.become("blocked", reasons=(*reasons, str(error)))
        else:
            await self.enqueue(job, journal, executor, reasons=reasons)

    async def send_back(self, journal: Journal, why: SentBack, env: Mapping[str, str]) -> None:
        """Queue a task whose change did not fit its target, with a fresh set of attempts."""
        await self._tell(journal, why)
        await self.carry_on(journal, env, why.reasons)

    async def tell_if_sent_back(self, journal: Journal) -> bool:
        """Whether a crash or a failed write has kept a task from hearing that it was."""
        task = journal.task
        notes = self._services.ledger.underway(SentBack) if task.status == "needs_work" else []
        for why in notes:
            if (why.id, why.reasons) == (task.id, task.reasons):
                await self._tell(journal, why)
                return True
        return False

    async def _tell(self, journal: Journal, why: SentBack) -> None:
        brief = self._services.briefs.load(journal.task.id)
        brief.feedback, brief.conflicts = why.feedback, why.conflicts
        brief.attempts_before = journal.task.attempts
        await self._services.briefs.save(brief)

    async def take_up(self, journal: Journal) -> None:
        """Go on with a task that the last daemon left, once its work has been saved."""
        if questions := await self.interrupt(journal):
            await _await(journal, questions)
        elif issue := journal.task.issue:
            await _await_workflow(journal, issue)
        else:
            await self.carry_on(journal, {})

    async def suspend(self) -> None:
        """Stop every task with its work saved. The next daemon takes them up."""
        journals = [j for each in self.active if not (j := self._journals[each]).task.parent_id]
        # A parent stops its own children.
        await self._scheduler.withdraw(*(journal.task.id for journal in journals))
        for journal in journals:
            if journal.task.status == "running" or journal.is_running:
                questions = await self.interrupt(journal)
                await (_await(journal, questions) if questions else journal.become("queued"))

    async def stop(self, journal: Journal, ending: RunStatus) -> None:
        await self._scheduler.withdraw(journal.task.id)
        self._journals.pop(journal.task.id, None)
        self._jobs.pop(journal.task.id, None)
        journal.end_run(ending)

    async def settled(self, task_id: str) -> None:
        """Wait until the task is neither queued nor running, nor waiting in a live run."""
        ledger = self._services.ledger
        while True:
            await self._scheduler.settled(task_id)
            if task_id not in self.active and not ledger.is_active(task_id):
                return
            await ledger.writer.committed.wait()

    async def journal_of(self, task_id: str) -> Journal | None:
        """The journal of a task that is queued, or whose run is live."""
        journal = self._journals.get(task_id)
        if journal and journal.task.status not in ACTIVE and task_id not in self._services.live:
            await self._scheduler.settled(task_id)
        return journal

    def offer(self, project_root: str, env: Mapping[str, str]) -> None:
        """Give tasks back the keys that they lost in a restart, and went on without."""
        for task_id, job in self._jobs.items():
            found = missing_keys(job.root.brief.spare_keys, job.env, env)
            if found and self._journals[task_id].task.project_root == project_root:
                job.env.update(found)
                self._secrets[task_id] |= found
                self._services.health.wake()

    def secrets_of(self, task_id: str) -> dict[str, str]:
        return self._secrets.get(task_id, {})

    def forget(self, task_id: str) -> None:
        self._secrets.pop(task_id, None)
        self._notifier.forget(task_id)

    async def _govern(self, job: Job, journal: Journal, executor: Executor) -> None:
        try:
            await govern(job, journal, executor)
        finally:
            del self._journals[journal.task.id], self._jobs[journal.task.id]

    async def interrupt(self, journal: Journal) -> tuple[str, ...]:
        """End a run that was cut short through no fault of the agent's, at no cost in attempts.

        Its end is stored with the task's next status. Returns the questions that it had open.
        """
        if not (journal.run and journal.is_running):
            return ()
        brief = self._services.briefs.load(journal.task.id)
        if brief.excused != journal.run.id:
            brief.attempts_before, brief.excused = brief.attempts_before + 1, journal.run.id
            await self._services.briefs.save(brief)
        journal.end_run("interrupted")
        return journal.run.questions


def _await_workflow(journal: Journal, issue: IssueRef) -> Awaitable[None]:
    """Only its workflow can tell whether the issue is still open."""
    reason = _UNRECONCILED.format(issue.workflow)
    return journal.become("waiting", reasons=(reason,), waiting_for="tracker")


def _await(journal: Journal, questions: tuple[str, ...]) -> Awaitable[None]:
    return journal.become("waiting", reasons=tuple(map(asks, questions)), waiting_for="answer")
