"""What can be done to a task. Each method is one step of its life, under that task's lock."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Answer
from orchestrata.domain.places import Env
from orchestrata.domain.records import ACTIVE, Session, Task
from orchestrata.domain.requests import Intent, Resume
from orchestrata.domain.threads import Wait, off_loop
from orchestrata.kernel.brief import Brief, FlowNotes
from orchestrata.kernel.delivery.landing import Landing
from orchestrata.kernel.delivery.user_checkout import UserCheckout
from orchestrata.kernel.journal import Journal, Told
from orchestrata.kernel.permissions.approvals import given_approval
from orchestrata.kernel.running.asking import answer_to
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks import intake, lifecycle
from orchestrata.kernel.tasks.cleanup import clear_away, repository_of
from orchestrata.kernel.tasks.dispatch import Dispatcher
from orchestrata.kernel.tasks.planning import plan
from orchestrata.ledger.stamps import new_id
from orchestrata.workspace import refs, worktree
from orchestrata.workspace.repository import Repository


class Kernel:
    def __init__(self, state: Path) -> None:
        self.services = Services(state)
        self.dispatcher = Dispatcher(self.services)

    async def session_in(self, repository: Repository) -> Session:
        """A folder that a workflow's hook filled is a part of that workflow's session."""
        if hook_folder := self.services.hook_folders.of(repository):
            return replace(hook_folder.session, checkout=str(repository.checkout))
        return await self.session_at(repository.checkout, repository.root)

    async def session_at(self, folder: Path, root: Path) -> Session:
        ledger, checkout = self.services.ledger, str(folder)
        async with self.services.lock(f"session {checkout}"):
            session = ledger.session_at(checkout)
            if session is None or session.project_root != str(root):
                name = session.id if session else new_id("ses")
                session = Session(name, root.name.removesuffix(".git"), str(root), checkout)
                await ledger.writer.write(session)
        return session

    async def create(
        self,
        session: Session,
        repository: Repository,
        env: Env,
        intent: Intent,
        wait: Wait,
        flow: FlowNotes | None = None,
        **more: Any,
    ) -> Task:
        """`more` are further fields of its brief."""
        intent = intake.checked_intent(intent, session.checkout)
        state, prefix, _ = await asyncio.gather(
            off_loop(repository.state),
            off_loop(refs.branch_prefix, repository),
            off_loop(lambda: repository.settings),
        )
        base = state.commit
        if intent.dirty and intake.unseen_work(state):
            base = await off_loop(worktree.snapshot, repository, state.commit)
        brief = Brief(intent=intent, **{"task_id": self.services.new_task_id(), **more})
        brief.flow = flow or (FlowNotes(intent.pattern) if intent.pattern else None)
        job, executor = await wait(self.dispatcher.prepare(brief, repository, base, env))
        await off_loop(refs.pin, repository, brief.task_id, {refs.BASE: base})
        task = intake.new_task(brief, self.services.redactor, session, state, base, prefix)
        unsigned = intake.unsigned(task, repository)
        task = replace(
            task, driver=executor.driver, notices=(*job.notices, *task.notices, *unsigned)
        )
        if intent.allow:
            unmatched = await off_loop(intake.unmatched, intent.allow, repository, base)
            task = replace(task, notices=(*task.notices, *unmatched))
        await self.dispatcher.enqueue(job, Journal(self.services.ledger, task), executor)
        return self.stored(task.id)

    async def respond(self, task_id: str, env: Env, text: str, *told: Told) -> Task:
        """What is `told` is committed together with the response."""
        text = intake.checked_text(text, 'orchestrata respond "Keep the old name"')
        async with self.holding(task_id, lifecycle.RESPOND) as journal:
            if live := self.services.live.get(task_id):
                await live.answer(text, *told)
            else:
                await self.pass_on(journal, env, text, *told)
        return self.stored(task_id)

    async def pass_on(
        self,
        journal: Journal,
        env: Env,
        text: str,
        *told: Told,
        wants_change: bool = True,
        **changes: Any,
    ) -> None:
        """Queue a task with an answer or feedback. The `changes` commit with its new status."""
        await self.dispatcher.tell_if_sent_back(journal)
        brief = self.services.briefs.load(journal.task.id)
        is_answer = journal.task.waiting_for == "answer"
        said = answer_to(journal.run.questions, text) if is_answer and journal.run else text
        # A daemon that ended as it answered a live run has left that answer in the brief.
        if not (is_answer and brief.responses[-1:] == (said,)):
            brief.responses += (said,)
        brief.feedback = f"{said}\n\n{'' if is_answer else brief.feedback}".strip()
        brief.responded_to = journal.task.commit if wants_change and not is_answer else None
        brief.attempts_before = journal.task.attempts
        await self.restart(journal, brief, env, Answer(text), *told, **changes)

    async def resume(self, task_id: str, env: Env, changes: Resume) -> Task:
        async with self.holding(task_id, lifecycle.RESUME) as journal:
            await self.dispatcher.tell_if_sent_back(journal)
            brief = self.services.briefs.load(task_id)
            intent = replace(brief.intent, limits=brief.intent.limits | changes.limits)
            if changes.checks is not None:
                intent = replace(intent, checks=intake.checked_checks(changes.checks))
                brief.feedback = ""
            if changes.allow is not None:
                allow = intake.checked_allow(changes.allow, journal.task.checkout)
                intent, brief.feedback = replace(intent, allow=allow), ""
            brief.intent = intent
            brief.attempts_before = max(brief.attempts_before, journal.judged_attempts)
            await self.restart(journal, brief, env)
        return self.stored(task_id)

    async def approve(self, task_id: str, env: Env, commit: str | None, wait: Wait) -> Task:
        async with self.holding(task_id, lifecycle.LAND) as journal:
            await self.land(journal, env, commit, wait)
        return self.stored(task_id)

    async def land(
        self, journal: Journal, env: Env, commit: str | None, wait: Wait, note: str = ""
    ) -> None:
        task, task_id = journal.task, journal.task.id
        brief = self.services.briefs.load(task_id)
        approved = lifecycle.approved_commit(task, commit)
        approval = given_approval(task, "land", commit=approved, note=note)
        # The merge is checked with the tools that the task itself was checked with.
        env = {**self.dispatcher.secrets_of(task_id), **env, **brief.env}
        repository = await repository_of(task.checkout, env)
        job = functools.partial(plan, self.services, brief, repository, task.base, env)
        landing = Landing(repository, journal, UserCheckout(repository, task), job, wait)
        async with self.services.lock(task.checkout):
            sent_back = await landing.land(approved, approval)
        if sent_back:
            await self.dispatcher.send_back(journal, sent_back, env)
        elif journal.task.status == "landed":
            await self.close(journal)

    async def cancel(self, task_id: str) -> Task:
        async with self.holding(task_id, lifecycle.CANCEL) as journal:
            await self.stop(journal)
        return self.stored(task_id)

    async def reject(self, task_id: str) -> Task:
        async with self.holding(task_id, lifecycle.REJECT) as journal:
            await self.dispatcher.stop(journal, "cancelled")
            await journal.become("rejected")
            await self.close(journal)
        return self.stored(task_id)

    async def offer(self, session: Session, env: Env) -> None:
        """Let the project's tasks that wait for a key try this environment."""
        self.dispatcher.offer(session.project_root, env)
        ledger = self.services.ledger
        for task in reversed(ledger.tasks(project_root=session.project_root, statuses=["waiting"])):
            if task.waiting_for == "key":
                async with self.services.lock(task.id):
                    if (current := self.stored(task.id)).waiting_for == "key":
                        await self.dispatcher.carry_on(Journal(ledger, current), env)

    async def restart(
        self, journal: Journal, brief: Brief, env: Env, *told: Told, **changes: Any
    ) -> None:
        """Nothing changes unless the task can be queued."""
        task = journal.task
        env = {**self.dispatcher.secrets_of(task.id), **env}
        repository = await repository_of(task.checkout, env)
        job, executor = await self.dispatcher.prepare(brief, repository, task.base, env)
        await self.dispatcher.enqueue(job, journal, executor, *told, **changes)

    async def stop(self, journal: Journal, reasons: tuple[str, ...] = ()) -> None:
        """Cancel a task that is active or waiting."""
        before = journal.task.status
        await self.dispatcher.stop(journal, "cancelled")
        # It may have reached its verdict first, which is worth more than our status.
        if journal.task.status in ACTIVE or before == "waiting":
            await journal.become("cancelled", reasons=reasons)

    async def close(self, journal: Journal) -> None:
        """A team's unfinished children go with it. Their commits stay pinned."""
        for child in self.services.ledger.tasks(parent_id=journal.task.id):
            if self.services.briefs.has(child.id):
                async with self.holding(child.id) as its_journal:
                    await self.stop(its_journal)
                    await self.close(its_journal)
        self.dispatcher.forget(journal.task.id)
        await clear_away(self.services, journal)

    @contextlib.asynccontextmanager
    async def holding(
        self, task_id: str, action: lifecycle.Action | None = None
    ) -> AsyncIterator[Journal]:
        async with self.services.lock(task_id):
            journal = await self.dispatcher.journal_of(task_id)
            journal = journal or Journal(self.services.ledger, self.stored(task_id))
            if action:
                action.require(journal.task)
            yield journal

    def stored(self, task_id: str) -> Task:
        """The task as the ledger has it, and so redacted."""
        task = self.services.ledger.task(task_id)
        if task is None:
            raise OrchestrataError(f"There is no task {task_id}.")
        return task
