"""Which actions apply to a task in which state."""

from collections.abc import Callable
from typing import NamedTuple

from orchestrata.domain.board import next_on_board
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import ACTIVE, CLOSED, WANTED, Task

_STOPPED = ("needs_work", "blocked", "cancelled")
_SHORTEST_COMMIT = 4


class Action(NamedTuple):
    verb: str
    applies: Callable[[Task], bool]

    def require(self, task: Task) -> None:
        if not self.applies(task):
            raise OrchestrataError(
                f"Cannot {self.verb} {task.id}: it {_situation(task)}.", _next_step(task)
            )


def is_approvable(task: Task) -> bool:
    return task.commit is not None and (task.status == "resolved" or task.waiting_for == "review")


def is_done(child: Task) -> bool:
    return child.status == "landed" or (child.status == "resolved" and not child.commit)


def _is_respondable(task: Task) -> bool:
    if task.parent_id:
        return task.waiting_for == "answer"
    return task.status not in (*ACTIVE, *CLOSED) and task.waiting_for != "board"


def _is_resumable(task: Task) -> bool:
    return not task.parent_id and (
        task.status in _STOPPED or task.waiting_for in ("key", "tracker")
    )


LAND = Action("approve", lambda task: is_approvable(task) and not (task.parent_id or task.column))
APPROVE = Action("approve", lambda task: LAND.applies(task) or task.waiting_for == "plan")
CANCEL = Action(
    "cancel", lambda task: task.status in (*ACTIVE, "waiting") and task.waiting_for != "board"
)
REJECT = Action("reject", lambda task: task.status not in CLOSED and not task.parent_id)
RESPOND = Action("respond to", _is_respondable)
RESUME = Action("resume", _is_resumable)


def approved_commit(task: Task, named: str | None) -> str:
    commit = task.commit or ""
    if named is not None and len(named) < _SHORTEST_COMMIT:
        raise UsageError(f"--commit needs at least {_SHORTEST_COMMIT} characters of a commit's id.")
    if named is not None and not commit.startswith(named):
        raise OrchestrataError(
            f"The work of {task.id} is now commit {commit[:12]}, not {named}.",
            f"See it with `orchestrata review {task.id}`.",
        )
    return commit


def _situation(task: Task) -> str:
    if task.status == "resolved" and task.commit is None:
        return "gave an answer, and has no change"
    if task.status == "needs_work":
        return "needs work"
    if task.column and task.status not in (*ACTIVE, *_STOPPED, "rejected"):
        return f"is a card in {task.column}"
    if task.waiting_for:
        return f"is waiting for {WANTED[task.waiting_for]}"
    return f"is {task.status}"


def _next_step(task: Task) -> str:
    if task.parent_id:
        return f"It is a child of {task.parent_id}, and is steered through that task."
    if task.status in ACTIVE:
        return f"Wait with `orchestrata watch {task.id}`, or stop it with `orchestrata cancel`."
    if RESUME.applies(task):
        return f"Go on with `orchestrata resume {task.id}`."
    if task.column and task.waiting_for != "answer" and (step := next_on_board(task)):
        return f"Its next step is `orchestrata {step}`."
    if task.waiting_for == "plan":
        return "Start it with `orchestrata approve`, or change it with `orchestrata roadmap edit`."
    if is_approvable(task):
        return "Land it with `orchestrata approve`, or send it back with `orchestrata respond`."
    if task.waiting_for == "answer":
        return "Answer it with `orchestrata respond`."
    return ""
