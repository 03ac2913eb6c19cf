"""The executor whose work is done by children. Its candidate is all that they have landed."""

from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.config.agents import key_cure, missing_key
from orchestrata.domain import board
from orchestrata.domain.board import assigned
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.events import Question
from orchestrata.domain.records import Task
from orchestrata.domain.work import Candidate
from orchestrata.flows import report
from orchestrata.flows.cast import Cast
from orchestrata.flows.course import take_course, take_in_response
from orchestrata.flows.team import Team
from orchestrata.kernel.agents.budget import TaskBudget
from orchestrata.kernel.agents.keys import MissingKey
from orchestrata.kernel.brief import FlowNotes
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.asking import asks
from orchestrata.kernel.running.live import LiveRun


async def hire(kernel: Kernel, job: Job, env: Mapping[str, str]) -> "TeamExecutor":
    assert job.brief.flow
    return TeamExecutor(kernel, job, job.brief.flow)


class TeamExecutor:
    """Raises a `UsageError` at once if the team could not even begin."""

    routing = None

    def __init__(self, kernel: Kernel, job: Job, notes: FlowNotes) -> None:
        self.driver = f"flow:{notes.kind}"
        self._kernel = kernel
        self._notes = notes
        _require_ready(kernel, job, notes)

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        workspace = job.services.workspace(journal.task.id, job.repository)
        live = LiveRun(job, journal, workspace)
        journal.amend_run(commit=journal.task.commit)
        team = Team(self._kernel, live, self._notes, _cast_for(job))
        if team.notes.kind == "roadmap":
            # A crash can leave the notes ahead of the ledger, and only the ledger's word counts.
            given = job.services.ledger.approvals_of(journal.task.id)
            team.notes.approved = any(each.action == "roadmap" for each in given)
        with journal.stage("execute"), live.reachable():
            await take_in_response(team)
            async with team.assembled():
                failures = await take_course(team)
        candidate = _ask(team) if team.questions else _candidate(team, tuple(failures))
        if candidate.awaits:
            # Such a run is no attempt, and nothing must ever take it to the judge.
            job.brief.attempts_before = journal.task.attempts
            await team.save_notes()
        return candidate


def _ask(team: Team) -> Candidate:
    """The first open question. The others are asked again, once it is answered."""
    team.notes.asked, question = next(iter(team.questions.items()))
    team.journal.record(Question(question))
    return replace(_whole(team), questions=(question,), unmet=(asks(question),), awaits="answer")


def _candidate(team: Team, failures: tuple[str, ...]) -> Candidate:
    journal, notes = team.journal, team.notes
    is_draft = notes.kind == "roadmap" and not notes.approved
    if is_draft and notes.roadmap:
        unmet = tuple(f"It is not planned anew: {failure}" for failure in failures)
        return Candidate(None, team.job.brief.intent.text, unmet=unmet, awaits="plan")
    if failures and (spent := TaskBudget(team.job, journal).refusal()):
        raise Blocked(spent)
    if failures and (is_draft or notes.kind == "council"):
        raise Blocked(" ".join(failures), "`orchestrata resume` tries again.")
    if notes.kind == "council":
        journal.record(column="spec_review")
        return Candidate(journal.task.commit, journal.task.card_spec or "", awaits="board")
    return replace(_whole(team), unmet=failures)


def _whole(team: Team) -> Candidate:
    journal = team.journal
    journal.record(output=(output := report.output_of(team.children(), journal.task)))
    return Candidate(journal.task.commit, output.summary)


def _cast_for(job: Job) -> Cast:
    logins = job.services.lender.logins
    return Cast(job.policies.configuration(), job.env, logins, job.brief.intent)


def _require_ready(kernel: Kernel, job: Job, notes: FlowNotes) -> None:
    """Raises for whatever can be seen to stop the team, before anything is spent."""
    if job.limits.depth < 2:
        raise UsageError("A team's agents are at depth 2.", "Raise `limits.depth`.")
    card = kernel.stored(job.brief.task_id) if notes.kind in ("council", "build") else None
    if card:
        board.require_assignment(card, notes.kind)
    cast = _cast_for(job)
    for choice in map(cast.choice, _sure_to_run(job, notes, cast, card)):
        if variable := missing_key(choice, job.env):
            raise MissingKey(variable, f"The agent `{choice.name}`", key_cure(choice, job.env))


def _sure_to_run(job: Job, notes: FlowNotes, cast: Cast, card: Task | None) -> list[str]:
    """A council goes on without a member that fails."""
    if notes.kind == "council":
        return []
    reviewers = [] if job.brief.intent.read_only else cast.with_role("reviewer")
    if card:
        return [*assigned(card, "coder"), *(assigned(card, "reviewer") or reviewers)]
    if notes.roadmap and notes.approved:
        return [
            *dict.fromkeys(step.agent for step in notes.roadmap.steps if step.agent),
            *reviewers,
        ]
    return [cast.coder(), *reviewers]
