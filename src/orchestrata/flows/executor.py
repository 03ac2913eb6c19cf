"""The executor whose work is done by children. Its candidate is all that they have landed."""

from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import Question
from orchestrata.domain.records import Criterion
from orchestrata.domain.work import Candidate
from orchestrata.flows import report, selector
from orchestrata.flows.board import building
from orchestrata.flows.panel import last_author, seated
from orchestrata.flows.pieces import Piece
from orchestrata.flows.readiness import cast_for, require_ready
from orchestrata.flows.roadmap import drafting, running
from orchestrata.flows.team import Team, load_graphs
from orchestrata.kernel.asking import asks
from orchestrata.kernel.brief import FlowNotes
from orchestrata.kernel.budget import TaskBudget
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.lifecycle import is_done
from orchestrata.kernel.live import LiveRun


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
        require_ready(kernel, job, notes)

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        workspace = job.services.workspace(journal.task.id, job.repository)
        live = LiveRun(job, journal, workspace)
        journal.amend_run(commit=journal.task.commit)
        team = Team(self._kernel, live, self._notes, cast_for(job))
        if team.notes.kind == "roadmap":
            # A crash can leave the notes ahead of the ledger, and only the ledger's word counts.
            given = job.services.ledger.approvals_of(journal.task.id)
            team.notes.approved = any(each.action == "roadmap" for each in given)
        with journal.stage("execute"), live.reachable():
            await _take_in_response(team)
            async with team.assembled():
                failures = await _work(team)
        candidate = _ask(team) if team.questions else _candidate(team, tuple(failures))
        if candidate.awaits:
            # Such a run is no attempt, and nothing must ever take it to the judge.
            job.brief.attempts_before = journal.task.attempts
            await team.save_notes()
        return candidate


async def _work(team: Team) -> list[str]:
    notes, task_id = team.notes, team.journal.task.id
    if notes.kind == "council":
        await load_graphs()
        from orchestrata.flows.board.council import sit

        return await sit(team)
    if notes.kind == "build" and not notes.approved:
        raise Blocked(
            "The card's spec is not approved.",
            f"Run `orchestrata board move {task_id} spec_review`, and approve it there.",
        )
    if notes.kind == "roadmap" and not notes.approved:
        return await drafting.draft(team)
    failures = await (_mend(team) if notes.complete else _first_version(team))
    if failures or team.questions:
        return failures
    if not notes.complete:
        notes.complete = True
        await team.save_notes()
    failures = await _review(team)
    if notes.kind == "build" and not failures:
        await building.write_handoff(team)
    return failures


async def _first_version(team: Team) -> list[str]:
    kind, intent = team.notes.kind, team.job.brief.intent
    if kind == "roadmap":
        return await running.run(team)
    await load_graphs()
    from orchestrata.flows.board.coding import code
    from orchestrata.flows.patterns import carry_out

    if kind == "build":
        return await code(team)
    assert kind != "council"
    piece = Piece("task", intent.text, intent.agent, intent.allow, intent.accept, team.job.checks)
    pattern, piece = await selector.choose(team, piece) if kind == "auto" else (kind, piece)
    return await carry_out(team, pattern, piece)


async def _mend(team: Team) -> list[str]:
    """For what the gate, the user or a moved target has against the whole."""
    if not team.notes.mends or team.notes.review:
        return []
    if team.journal.task.column:
        team.journal.record(column="in_dev")
    before = report.summary_of(team.children())
    piece = Piece(
        key=_mend_key(team.notes),
        text=f"Put a team's work right.\n\n{team.notes.mends[-1]}",
        agent=last_author(team),
        allow=_within_reach(team),
        checks=team.job.checks,
        background=f"The work is in place. Its task: {building.goal(team)}\n\n{before}",
        duty="turn",
    )
    return (await team.work(piece)).failures


def _within_reach(team: Team) -> tuple[str, ...]:
    """The paths that the approved steps may change. Only the user's own word leads beyond them."""
    roadmap, responses = team.journal.task.roadmap, team.job.brief.responses
    allowed = [step.allow for step in roadmap.steps if not step.read_only] if roadmap else []
    if responses or not all(allowed):
        return ()
    return tuple(dict.fromkeys(pattern for each in allowed for pattern in each))


def _mend_key(notes: FlowNotes) -> str:
    return f"mend-{notes.sitting}.{len(notes.mends)}"


async def _review(team: Team) -> list[str]:
    task, panel = team.journal.task, seated(team)
    team.journal.record(acceptance=tuple(Criterion(each.text) for each in task.acceptance))
    if not (task.commit and (panel.reviewers or panel.evaluator)):
        return []
    await load_graphs()
    from orchestrata.flows.reviews import review

    return await review(team, building.goal(team))


async def _take_in_response(team: Team) -> None:
    """What was said since the last run is an answer, or else a reason to mend the whole.

    A reader's failure is none, and a mend that failed hears it as it starts again.
    """
    notes, brief = team.notes, team.job.brief
    if not (brief.feedback or notes.asked):
        return
    if notes.asked:
        notes.answered += (notes.asked,) if brief.feedback else ()
    elif notes.complete:
        last = team.child(_mend_key(notes))
        is_users = bool(brief.responses) and brief.feedback.startswith(brief.responses[-1])
        if (is_users or not notes.unread) and (last is None or is_done(last)):
            notes.mends, notes.review = (*notes.mends, brief.feedback), None
    notes.asked, notes.unread, brief.feedback = None, False, ""
    await team.save_notes()


def _ask(team: Team) -> Candidate:
    """One at a time. The others are asked again, once it is answered."""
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
