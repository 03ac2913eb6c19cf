"""A team at work. Each piece has a key, so that asking for it again finds the same child."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Chosen, Posted
from orchestrata.domain.records import Task
from orchestrata.domain.teams import Column, Message
from orchestrata.domain.text import one_line
from orchestrata.domain.threads import imported, to_the_end
from orchestrata.flows.cast import Cast
from orchestrata.flows.pieces import Outcome, Piece
from orchestrata.flows.shared_work import SharedWork
from orchestrata.kernel.agents.budget import TaskBudget
from orchestrata.kernel.brief import FlowNotes
from orchestrata.kernel.delegation.order import Order
from orchestrata.kernel.delegation.spawn import respawn, spawn
from orchestrata.kernel.delegation.supervising import conclude, see_through
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tasks.lifecycle import is_approvable, is_done

_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 1, 60
_REASON_CHARS = 600
_TOLD = 10_000


async def load_graphs() -> None:
    """Call it before importing a graph. LangGraph takes a second, and a roadmap may not need it."""
    await imported(f"{__package__}.graphs")


class Team:
    """One run of a team's task. `work` has a child do one piece, and lands that on the task.

    Each run that ends begins a new `epoch`, unless the daemon cut it short. A child that failed
    stays so for its epoch, and starts again in the next. `questions` holds, by the key of the piece
    that asks, what only the user can settle.
    """

    def __init__(self, kernel: Kernel, live: LiveRun, notes: FlowNotes, cast: Cast) -> None:
        self.job, self.journal, self.notes, self.cast = live.job, live.journal, notes, cast
        self.questions: dict[str, str] = {}
        self._kernel = kernel
        self._live = live
        self._ledger = ledger = kernel.services.ledger
        task_id = live.journal.task.id
        ended = ("finished", "failed", "cancelled")
        self.epoch = sum(run.status in ended for run in ledger.runs_of(task_id))
        self._ids = {child.step: child.id for child in self.children()}
        self._working: set[asyncio.Task[Outcome]] = set()
        told = ledger.latest_events(task_id, (Posted.kind, Chosen.kind), _TOLD)
        self._posted = {e.payload.step for e in told if isinstance(e.payload, Posted)}
        self._chosen = {e.payload for e in told if isinstance(e.payload, Chosen)}

    @property
    def goal(self) -> str:
        """The task's text, and a card's spec with it."""
        text, spec = self.job.brief.intent.text, self.notes.spec
        return f"{text}\n\nIts approved spec:\n{spec}" if spec else text

    @contextlib.asynccontextmanager
    async def assembled(self) -> AsyncIterator[None]:
        """The team holds no slot of its own. When the block ends, so has every child's run."""
        async with self._live.waits.aside():
            try:
                yield
            finally:
                for working in self._working:
                    working.cancel()
                if self._working:
                    await to_the_end(asyncio.wait(self._working))

    def children(self) -> list[Task]:
        """The oldest first."""
        return self._ledger.tasks(parent_id=self.journal.task.id)[::-1]

    def child(self, key: str) -> Task | None:
        return self._ledger.task(self._ids.get(key, ""))

    async def save_notes(self) -> None:
        await self.job.services.briefs.save(self.job.brief)

    def move_card(self, column: Column) -> None:
        """If the task is a card."""
        if self.journal.task.column:
            self.journal.record(column=column)

    def post(self, key: str, message: Message) -> None:
        """Once for each key, as a graph's node may run twice."""
        if key not in self._posted:
            self._posted.add(key)
            self.journal.record(Posted(message, key))

    def announce(self, chosen: Chosen) -> None:
        if chosen not in self._chosen:
            self._chosen.add(chosen)
            self.journal.record(chosen)

    async def work(self, piece: Piece, read: Callable[[str], object] | None = None) -> Outcome:
        """An answer for which `read` raises an error goes back to its agent, with that error."""
        self._working.add(working := asyncio.create_task(self._work(piece, read)))
        working.add_done_callback(self._working.discard)
        return await asyncio.shield(working)

    async def _work(self, piece: Piece, read: Callable[[str], object] | None) -> Outcome:
        agent = piece.agent or self.cast.routed(piece.intent) or self.cast.coder()
        task_id = self._ids.setdefault(piece.key, self.job.services.new_task_id())
        self._live.authors[task_id] = piece.authors
        if read:
            self._live.readers[task_id] = read
        child = self._ledger.task(task_id)
        if not (child and child.output and is_done(child)):
            try:
                await self._carry_out(piece, agent, task_id)
            except OrchestrataError as error:
                why = self.job.services.redactor.redact(str(error))
                has_passed = (child := self._ledger.task(task_id)) and is_approvable(child)
                ending = "could not be merged" if has_passed else "could not start"
                return Outcome(agent, failure=_failure(piece, agent, ending, why))
            finally:
                if self._ledger.task(task_id):
                    await to_the_end(conclude(self._kernel, self._live, task_id))
        return _outcome(piece, self._kernel.stored(task_id))

    async def _carry_out(self, piece: Piece, agent: str, task_id: str) -> None:
        """Start the child or find it, and wait until it has landed. A failed harness is retried."""
        order = Order(
            choice=self.cast.choice(agent),
            intent=piece.intent,
            checks=piece.checks,
            background=piece.background,
            pattern=piece.pattern,
            duty=piece.duty,
            step=piece.key,
            epoch=self.epoch,
        )
        child, attempts = self._ledger.task(task_id), piece.attempts or self.job.limits.attempts
        if child is None:
            await spawn(self._kernel.dispatcher, self._live, SharedWork, order, task_id)
        elif not (is_done(child) or is_approvable(child)) and (
            child.status == "cancelled" or child.epoch < self.epoch
        ):
            await self._again(order, task_id)
        for _ in range(attempts):
            await see_through(self._kernel, self._live, SharedWork, task_id)
            child = self._kernel.stored(task_id)
            if child.waiting_for == "answer":
                self.questions[piece.key] = "\n".join(self._ledger.runs_of(task_id)[-1].questions)
            # Its earlier epochs each ended with a whole set of failures, which do not count.
            if not (failures := self._failed_runs(child) % attempts):
                return
            await asyncio.sleep(backoff(failures, _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS))
            await self._again(order, task_id)

    async def _again(self, order: Order, task_id: str) -> None:
        async with self._kernel.holding(task_id) as journal:
            await respawn(self._kernel.dispatcher, self._live, order, journal)

    def _failed_runs(self, child: Task) -> int:
        """How many of its last runs failed in a row. 0 with no budget left, as no retry helps."""
        if child.status != "blocked" or TaskBudget(self.job, self.journal).refusal():
            return 0
        runs = (run for run in self._ledger.runs_of(child.id)[::-1] if run.status != "interrupted")
        return len([*itertools.takewhile(lambda run: run.status == "failed", runs)])


def _outcome(piece: Piece, child: Task) -> Outcome:
    outcome = Outcome(child.agent, child.summary, child.output.summary if child.output else "")
    if is_done(child):
        return outcome
    ending = "needs work" if child.status == "needs_work" else f"is {child.status}"
    failure = _failure(piece, f"{child.agent}, {child.id}", ending, " ".join(child.reasons))
    return replace(outcome, failure=failure)


def _failure(piece: Piece, who: str, ending: str, why: str) -> str:
    return f"`{piece.key}` ({who}) {ending}. {one_line(why, _REASON_CHARS)}".strip()
