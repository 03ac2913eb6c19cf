"""The executor whose work is done by children. Its candidate is all that they have landed."""

import asyncio
import importlib
from typing import Any

from msgspec.structs import replace

from orchestrata.config.agents import key_cure, missing_key
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.events import Question
from orchestrata.domain.records import Criterion, WaitingFor
from orchestrata.domain.text import some
from orchestrata.domain.work import Candidate
from orchestrata.flows import report, selector
from orchestrata.flows.board import building
from orchestrata.flows.cast import Cast
from orchestrata.flows.panel import authors, panel_of
from orchestrata.flows.roadmap import drafting, running
from orchestrata.flows.team import Piece, Team
from orchestrata.kernel.asking import asks
from orchestrata.kernel.brief import FlowNotes
from orchestrata.kernel.budget import TaskBudget
from orchestrata.kernel.delegation.supervising import is_done
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.keys import MissingKey
from orchestrata.kernel.live import LiveRun


def cast_for(job: Job) -> Cast:
    logins = job.services.lender.logins
    return Cast(job.charter.configuration(), job.env, logins, job.brief.intent)


class TeamExecutor:
    """Raises a `UsageError` at once if the team could not even begin."""

    routing = None

    def __init__(self, kernel: Kernel, job: Job, notes: FlowNotes) -> None:
        self.driver = f"flow:{notes.kind}"
        self._kernel = kernel
        self._notes = notes
        if job.limits.depth < 2:
            raise UsageError("A team's agents are at depth 2.", "Raise `limits.depth`.")
        if notes.kind not in ("council", "build"):
            cast = cast_for(job)
            coder = cast.choice(cast.coder())
            if variable := missing_key(coder, job.env):
                raise MissingKey(variable, f"The agent `{coder.name}`", key_cure(coder, job.env))

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        workspace = job.services.workspace(journal.task.id, job.repository)
        live = LiveRun(job, journal, workspace)
        journal.amend_run(commit=journal.task.commit)
        team = Team(self._kernel, live, self._notes, cast_for(job))
        with journal.stage("execute"), live.reachable():
            await _take_in_response(team)
            async with team.assembled():
                failures = await _work(team)
            if team.questions:
                return await _ask(team)
        if failures and (spent := TaskBudget(job, journal).refusal()):
            raise Blocked(spent)
        return _candidate(team, tuple(failures))


async def _work(team: Team) -> list[str]:
    notes = team.notes
    if notes.kind == "council":
        council = await _graphs("board.council")
        return list(await council.sit(team))
    if notes.kind == "build" and not notes.approved:
        raise Blocked("The card's spec is not approved.", "Run `orchestrata board approve-spec`.")
    if notes.kind == "roadmap" and not notes.approved:
        return await drafting.draft(team)
    failures = await (_mend(team) if notes.complete else _first_version(team))
    if failures or team.questions:
        return failures
    if not notes.complete:
        notes.complete, team.job.brief.feedback = True, ""
        await team.save_notes()
    failures = await _review(team)
    if notes.kind == "build" and not failures:
        await building.write_handoff(team)
    return failures


async def _first_version(team: Team) -> list[str]:
    kind, intent = team.notes.kind, team.job.brief.intent
    if kind == "roadmap":
        return await running.run(team, lambda: _graphs("patterns"))
    if kind == "build":
        return list(await (await _graphs("board.coding")).code(team))
    piece = Piece("task", intent.text, intent.agent, intent.allow, intent.accept, team.job.checks)
    pattern, piece = await selector.choose(team, piece) if kind == "auto" else (kind, piece)
    return list(await (await _graphs("patterns")).carry_out(team, pattern, piece))


async def _mend(team: Team) -> list[str]:
    """For what the gate, the user or a moved target has against the whole."""
    if not team.notes.mends:
        return []
    if team.journal.task.column:
        team.journal.record(column="in_dev")
    before = report.summary_of(team.children())
    piece = Piece(
        key=f"mend-{team.notes.sitting}.{len(team.notes.mends)}",
        text=f"Put a team's work right.\n\n{team.notes.mends[-1]}",
        agent=authors(team)[-1],
        checks=team.job.checks,
        background=f"The work is in place. Its task: {building.goal(team)}\n\n{before}",
        duty="turn",
    )
    return (await team.work(piece)).failures


async def _review(team: Team) -> list[str]:
    task, panel = team.journal.task, panel_of(team)
    unverified = tuple(Criterion(each.text) for each in task.acceptance)
    notice = f"No agent reviews its own work, so {some(panel.excused)} did not."
    notices = tuple(dict.fromkeys((*task.notices, notice))) if panel.excused else task.notices
    team.journal.record(acceptance=unverified, notices=notices)
    if task.commit and (panel.reviewers or panel.evaluator):
        return list(await (await _graphs("reviews")).review(team, panel, building.goal(team)))
    return []


async def _graphs(name: str) -> Any:
    """LangGraph takes a second to import, and a roadmap may never need it."""
    return await asyncio.to_thread(importlib.import_module, f"{__package__}.{name}")


async def _take_in_response(team: Team) -> None:
    """What was said since the last run is an answer, or else a reason to mend the whole."""
    notes, brief = team.notes, team.job.brief
    if brief.feedback and notes.asked:
        notes.answers[notes.asked], notes.asked = brief.feedback, None
    elif brief.feedback and notes.complete:
        last = team.child(f"mend-{notes.sitting}.{len(notes.mends)}")
        if last is None or is_done(last):
            notes.mends += (brief.feedback,)
    else:
        return
    brief.feedback = ""
    await team.save_notes()


async def _ask(team: Team) -> Candidate:
    """One at a time. The others are asked again, once it is answered."""
    team.notes.asked, question = next(iter(team.questions.items()))
    team.job.brief.feedback = ""
    await team.save_notes()
    team.journal.record(Question(question))
    return replace(_candidate(team, (asks(question),), "answer"), questions=(question,))


def _candidate(team: Team, unmet: tuple[str, ...], awaits: WaitingFor | None = None) -> Candidate:
    journal, notes = team.journal, team.notes
    is_advice = notes.kind == "council" or (notes.kind == "roadmap" and not notes.approved)
    if is_advice and not awaits:
        if unmet:
            raise Blocked(" ".join(unmet), "`orchestrata resume` tries again.")
        if notes.kind == "council":
            journal.record(column="spec_review")
            return Candidate(journal.task.commit, journal.task.card_spec or "", awaits="board")
        return Candidate(None, awaits="plan")
    journal.record(output=(output := report.output_of(team.children(), journal.task)))
    return Candidate(journal.task.commit, output.summary, unmet=unmet, awaits=awaits)
