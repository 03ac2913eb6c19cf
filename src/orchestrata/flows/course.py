"""The course of one run of a team: a first version or a mend of it, and then its review.

A *mend* is a child that puts right what the gate, the user or a moved target has against the whole.
"""

from orchestrata.domain.errors import Blocked
from orchestrata.domain.records import Criterion
from orchestrata.flows import report, selector
from orchestrata.flows.board.memory import write_handoff
from orchestrata.flows.panel import last_author, seated
from orchestrata.flows.pieces import Piece
from orchestrata.flows.roadmap import drafting, running
from orchestrata.flows.team import Team, load_graphs
from orchestrata.kernel.brief import FlowNotes
from orchestrata.kernel.tasks.lifecycle import is_done


async def take_course(team: Team) -> list[str]:
    """Returns what failed. If it needs the user, `team.questions` says so."""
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
        await write_handoff(team)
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
    """The latest mend, unless its review has begun and it is therefore done."""
    if not team.notes.mends or team.notes.review:
        return []
    team.move_card("in_dev")
    before = report.summary_of(team.children())
    piece = Piece(
        key=_mend_key(team.notes),
        text=f"Put a team's work right.\n\n{team.notes.mends[-1]}",
        agent=last_author(team),
        allow=_within_reach(team),
        checks=team.job.checks,
        background=f"The work is in place. Its task: {team.goal}\n\n{before}",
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

    return await review(team)


async def take_in_response(team: Team) -> None:
    """Take what was said since the last run as an answer, or else as the reason for a new mend.

    There is no new mend if the last run failed only because a reviewer did, or while the last mend
    is unfinished: that one hears the feedback when it starts again.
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
