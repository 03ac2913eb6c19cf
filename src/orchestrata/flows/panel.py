"""Who reads a team's change. No agent reads its own work."""

from typing import NamedTuple

from orchestrata.domain.board import assigned
from orchestrata.domain.events import Progress
from orchestrata.domain.records import Task
from orchestrata.domain.text import some
from orchestrata.flows.team import Team


class Panel(NamedTuple):
    """`excused` would have been on it, but are among the `authors` of the change."""

    reviewers: list[str]
    evaluator: str | None
    excused: list[str]
    authors: frozenset[str]


def _panel_of(team: Team) -> Panel:
    task, wrote = team.journal.task, _all_who_wrote(team, team.journal.task)
    reviewers = assigned(task, "reviewer") or team.cast.with_role("reviewer")
    evaluators = team.cast.with_role("evaluator") if task.acceptance else []
    return Panel(
        [name for name in reviewers if name not in wrote],
        next((name for name in evaluators if name not in wrote), None),
        [name for name in (*reviewers, *evaluators) if name in wrote],
        frozenset(wrote),
    )


def seated(team: Team) -> Panel:
    """The panel as it is now. The task gets a notice of whoever is excused."""
    panel, notices = _panel_of(team), team.journal.task.notices
    notice = f"No agent reviews its own work, so {some(panel.excused)} did not."
    if panel.excused and notice not in notices:
        team.journal.record(Progress(notice), notices=(*notices, notice))
    return panel


def last_author(team: Team) -> str:
    """Who takes changes: the last whose work landed, unless a card has since got other coders."""
    coders = assigned(team.journal.task, "coder")
    landed = [child.agent for child in team.children() if child.status == "landed"]
    able = [name for name in landed if name in coders or not coders]
    return (able or coders or [team.cast.coder()])[-1]


def _all_who_wrote(team: Team, task: Task) -> set[str]:
    """With those that they delegated to, and those that took over from them."""
    ledger, names = team.job.services.ledger, set()
    for child in ledger.tasks(parent_id=task.id, statuses=["landed"]):
        names |= {run.agent for run in ledger.runs_of(child.id)} | _all_who_wrote(team, child)
    return names
