"""What a person may do to a task now. The methods themselves have the last word."""

from collections.abc import Iterator

from orchestrata.domain import board
from orchestrata.domain.records import ACTIVE, CLOSED, Approval, Task
from orchestrata.domain.teams import COLUMNS, Column
from orchestrata.domain.views import Offer
from orchestrata.kernel.tasks import lifecycle
from orchestrata.server.views.rows import title_of

# The column that each takes a card to.
_LEADS_TO: dict[str, Column] = {
    "approve_spec": "ready_for_build",
    "build": "in_dev",
    "approve_review": "done",
}


def offers_for(task: Task) -> list[Offer]:
    """The likeliest first."""
    return [*_on_board(task), *_approving(task), *_steering(task)]


def offers_for_approval(approval: Approval) -> list[Offer]:
    params = {"approval": approval.id}
    return [
        Offer("allow", "Allow", "approval.approve", params),
        Offer("deny", "Deny", "approval.deny", params, "reason"),
    ]


def moves_for(card: Task) -> dict[Column, Offer]:
    if not _is_resting(card):
        return {}
    free = {
        to: Offer("move", f"Move to {title_of(to)}", "board.move", {"task": card.id, "column": to})
        for to in COLUMNS
        if board.may_move(card, to)
    }
    steps = {_LEADS_TO[each.name]: each for each in _on_board(card) if each.name in _LEADS_TO}
    return {to: offer for to, offer in (free | steps).items() if to != card.column}


def is_pushed(task: Task) -> bool:
    pull = task.pull_request
    return task.status == "resolved" and pull is not None and pull.commit == task.commit


def _is_resting(card: Task) -> bool:
    is_live = card.status in ACTIVE or card.waiting_for in ("answer", "approval")
    return card.column is not None and card.status not in CLOSED and not is_live


def _on_board(card: Task) -> Iterator[Offer]:
    if not _is_resting(card):
        return
    own = {"task": card.id}
    if card.column in ("ideas", "brainstorming"):
        yield Offer("council", "Start the council", "council.start", own)
    elif card.column == "spec_review":
        sure = "Approve this spec? The card can then be built."
        yield Offer(
            "approve_spec", "Approve the spec", "board.approve_spec", own, "message", confirm=sure
        )
    elif card.column in board.BUILDABLE:
        yield Offer("build", "Start the build", "build.start", own, confirm="Start its agents?")
    elif card.column == "human_review" and lifecycle.is_approvable(card):
        method, exact, sure = "board.approve_review", _exactly(card), _landing(card)
        yield Offer("approve_review", "Approve and land", method, exact, "message", confirm=sure)


def _approving(task: Task) -> Iterator[Offer]:
    if task.waiting_for == "plan":
        sure = "Approve this roadmap? Its steps start at once."
        yield Offer("approve", "Start the roadmap", "task.approve", {"task": task.id}, confirm=sure)
    elif lifecycle.LAND.applies(task) and not is_pushed(task):
        label = "Approve and push" if task.pull_request or task.needs_pr else "Approve and land"
        params = {**_exactly(task), "pr": True} if task.needs_pr else _exactly(task)
        yield Offer("approve", label, "task.approve", params, confirm=_landing(task))


def _steering(task: Task) -> Iterator[Offer]:
    own = {"task": task.id}
    if lifecycle.RESPOND.applies(task) and task.waiting_for not in ("approval", "key", "tracker"):
        label = "Answer" if task.waiting_for == "answer" else "Send back"
        yield Offer("respond", label, "task.respond", own, "text", needs_text=True)
    if lifecycle.RESUME.applies(task):
        yield Offer("resume", "Resume", "task.resume", own)
    if lifecycle.CANCEL.applies(task) and task.waiting_for not in ("review", "plan"):
        yield Offer("cancel", "Stop", "task.cancel", own, confirm="Stop it? Its work is saved.")
    if lifecycle.REJECT.applies(task):
        sure = "Reject it for good? Its last commit is kept for a time, 30 days by default."
        yield Offer("reject", "Reject", "task.reject", own, confirm=sure)


def _exactly(task: Task) -> dict[str, str]:
    """An approval is of the commit that was on the screen."""
    return {"task": task.id, "commit": task.commit or ""}


def _landing(task: Task) -> str:
    """With the holds, which an approval accepts."""
    commit = f"{'' if task.verified else 'the unverified '}commit {(task.commit or '')[:12]}"
    question = f"Land {commit} on {task.target or 'HEAD'}?"
    if task.pull_request:
        question = f"Push {commit} to its pull request?"
    elif task.needs_pr:
        question = f"Push {commit} to `origin`, and open a pull request?"
    elif task.dirty:
        question = f"Apply {commit} to your files?"
    return " ".join([*task.reasons, question])
