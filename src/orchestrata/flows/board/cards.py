"""What a user does to a card. Only `start` ever runs an agent."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any, Literal

from msgspec.structs import replace

from orchestrata.config.agents import choose_agent
from orchestrata.config.limits import with_limits
from orchestrata.domain import board
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Posted
from orchestrata.domain.memory import USER
from orchestrata.domain.places import Env
from orchestrata.domain.records import Session, Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.team_requests import StartCard
from orchestrata.domain.teams import Assignment, Column, Message
from orchestrata.domain.threads import Wait, off_loop
from orchestrata.kernel.brief import Brief, FlowNotes
from orchestrata.kernel.journal import Journal, Told
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions.approvals import given_approval
from orchestrata.kernel.tasks import intake, lifecycle
from orchestrata.kernel.tasks.brief_changes import with_brief
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.workspace import refs
from orchestrata.workspace.repository import Repository

_MESSAGES = 1_000
_MAX_ASSIGNMENTS = 12


class Board:
    def __init__(self, kernel: Kernel, env: Env) -> None:
        self._kernel = kernel
        self._services = kernel.services
        self._env = env

    def card(self, card_id: str) -> Task:
        """With its messages."""
        card = self._kernel.stored(card_id)
        board.require_card(card)
        events = reversed(self._services.ledger.latest_events(card_id, [Posted.kind], _MESSAGES))
        messages = (e.payload.message for e in events if isinstance(e.payload, Posted))
        return replace(card, messages=tuple(messages))

    async def create(self, session: Session, repository: Repository, intent: Intent) -> Task:
        if intent.read_only or intent.dirty or intent.pattern or intent.agent:
            raise UsageError("A card has only text, labels, criteria, checks, paths and limits.")
        intent = intake.checked_intent(intent, session.checkout)
        services, state = self._services, await off_loop(repository.state)
        with_limits(services.configuration(repository, self._env).settings.limits, intent.limits)
        brief = Brief(task_id=services.new_task_id(), intent=intent, flow=FlowNotes("council"))
        prefix = await off_loop(refs.branch_prefix, repository)
        card = intake.new_task(brief, services.redactor, session, state, state.commit, prefix)
        journal = Journal(services.ledger, replace(card, driver="board", notices=()))
        said = [Posted(Message(USER, "description", intent.text))] * (intent.text != card.title)
        return await self._rest(journal, brief, "ideas", *said)

    async def move(self, card_id: str, to: Column) -> Task:
        async with self._holding(card_id, "move") as (journal, brief, _):
            if to == journal.task.column:
                return self.card(card_id)
            board.require_move(journal.task, to)
            return await self._rest(journal, brief, to)

    async def edit(self, card_id: str, spec: str) -> Task:
        """A change to an approved spec withdraws the approval."""
        spec = intake.checked_text(spec, "orchestrata board edit CARD --spec 'Accept ISO dates'")
        async with self._holding(card_id, "edit") as (journal, brief, notes):
            if spec == notes.spec:
                return self.card(card_id)
            notes.spec, column = spec, journal.task.column
            to = column if column and column in board.BEFORE_APPROVAL else "spec_review"
            return await self._rest(
                journal, brief, to, Posted(Message(USER, "spec", spec)), card_spec=spec
            )

    async def assign(self, card_id: str, assignment: Assignment, *, remove: bool) -> Task:
        async with self._holding(card_id, "assign to") as (journal, _, _):
            card = journal.task
            if remove and assignment not in card.assignments:
                raise UsageError(
                    f"`{assignment.agent}` is not a {assignment.role} of {card_id}.",
                    f"`orchestrata board show {card_id}` lists who is.",
                )
            if not remove:
                await self._require_assignable(card, assignment)
            kept = [each for each in card.assignments if not (remove and each == assignment)]
            await journal.record(
                assignments=tuple(dict.fromkeys(kept + [assignment] * (not remove)))
            )
        return self.card(card_id)

    async def comment(self, card_id: str, text: str) -> Task:
        text = intake.checked_text(text, "orchestrata board comment CARD 'Mind the old format'")
        self.card(card_id)
        async with self._kernel.holding(card_id) as journal:
            await journal.record(Posted(Message(USER, "comment", text)))
        return self.card(card_id)

    async def approve_spec(self, card_id: str, message: str) -> Task:
        """The coders are told the message, and nothing that was said of an earlier spec."""
        async with self._holding(card_id, "approve the spec of") as (journal, brief, notes):
            board.require_column(journal.task, "approve the spec of", ("spec_review",))
            notes.approved = True
            brief.responses = (message,) if message.strip() else ()
            detail = notes.spec or brief.intent.text
            approval = given_approval(journal.task, "spec", detail=detail, note=message)
            said = Posted(Message(USER, "spec approved", message))
            return await self._rest(journal, brief, "ready_for_build", approval, said)

    async def approve_review(
        self, card_id: str, message: str, commit: str | None, wait: Wait
    ) -> Task:
        async with self._holding(card_id, "accept") as (journal, _, _):
            board.require_column(journal.task, "accept", ("human_review",))
            lifecycle.Action("accept", lifecycle.is_approvable).require(journal.task)
            await self._kernel.land(journal, self._env, commit, wait, message)
            if journal.task.status == "landed":
                await journal.record(Posted(Message(USER, "review approved", message)))
        return self.card(card_id)

    async def start(self, card_id: str, kind: Literal["council", "build"], how: StartCard) -> Task:
        verb = f"start a {kind} on"
        async with self._holding(card_id, verb) as (journal, brief, notes):
            card = journal.task
            columns = ("ideas", "brainstorming") if kind == "council" else board.BUILDABLE
            board.require_column(card, verb, columns)
            if notes.kind != kind or card.waiting_for == "board":
                brief.flow = FlowNotes(
                    kind, notes.sitting + 1, spec=notes.spec, approved=notes.approved
                )
                brief.feedback, brief.responded_to = "", None
            checks = (
                brief.intent.checks if how.checks is None else intake.checked_checks(how.checks)
            )
            limits = brief.intent.limits | how.limits
            brief.intent = replace(brief.intent, checks=checks, limits=limits)
            brief.attempts_before = card.attempts
            await self._catch_up(journal, brief)
            column = "brainstorming" if kind == "council" else "in_dev"
            await self._kernel.restart(journal, brief, self._env, column=column, summary="")
        return self.card(card_id)

    async def _catch_up(self, journal: Journal, brief: Brief) -> None:
        """A card with no work yet starts from the checkout as it is today."""
        card = journal.task
        if card.commit is None and card.waiting_for == "board":
            repository = await repository_of(card.checkout, self._env)
            state = await off_loop(repository.state)
            await off_loop(refs.pin, repository, card.id, {refs.BASE: state.commit})
            await journal.record(**intake.standing(brief.intent, state, state.commit))

    async def _require_assignable(self, card: Task, assignment: Assignment) -> None:
        configuration = self._services.configuration(
            await repository_of(card.checkout, self._env), self._env
        )
        choose_agent(configuration, assignment.agent, self._env, self._services.lender.logins)
        roles = {
            assignment.role,
            *(a.role for a in card.assignments if a.agent == assignment.agent),
        }
        if roles >= {"coder", "reviewer"}:
            raise UsageError(
                f"`{assignment.agent}` cannot be both coder and reviewer.",
                "No agent reviews its own work, so assign another.",
            )
        if len(card.assignments) >= _MAX_ASSIGNMENTS:
            raise UsageError(
                f"A card may have {_MAX_ASSIGNMENTS} assignments.", "Remove one first."
            )

    async def _rest(
        self, journal: Journal, brief: Brief, column: Column, *told: Told, **changes: Any
    ) -> Task:
        """Put the card in a column, to wait there. Before the first gate it has no approval."""
        assert brief.flow
        if brief.flow.approved and column in board.BEFORE_APPROVAL:
            brief.flow.approved = False
            told += (Posted(Message(USER, "approval withdrawn", "")),)
        # The user has done this, and needs no notification of it.
        self._kernel.dispatcher.forget(journal.task.id)
        async with with_brief(self._services, brief):
            await journal.become("waiting", *told, waiting_for="board", column=column, **changes)
        return self.card(journal.task.id)

    @contextlib.asynccontextmanager
    async def _holding(
        self, card_id: str, verb: str
    ) -> AsyncIterator[tuple[Journal, Brief, FlowNotes]]:
        async with self._kernel.holding(card_id) as journal:
            board.require_idle(journal.task, verb, is_live=card_id in self._services.live)
            brief = self._services.briefs.load(card_id)
            assert brief.flow
            yield journal, brief, brief.flow
