"""Which actions apply to a task in which state."""

from collections.abc import Callable
from typing import NamedTuple

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import ACTIVE, CLOSED, Task

_STOPPED = ("needs_work", "blocked", "cancelled")
_SHORTEST_COMMIT = 4


class Action(NamedTuple):
    verb: str
    applies: Callable[[Task], bool]

    def require(self, task: Task) -> None:
        if not self.applies(task):
            raise OrchestrataError(
                f"Cannot {self.verb} {task.id}: it {_situation(task)}.", _way_on(task)
            )


def is_approvable(task: Task) -> bool:
    return task.commit is not None and (task.status == "resolved" or task.waiting_for == "review")


def _is_respondable(task: Task) -> bool:
    if task.parent_id:
        return task.waiting_for == "answer"
    return task.status not in (*ACTIVE, *CLOSED)


def _is_resumable(task: Task) -> bool:
    return not task.parent_id and (task.status in _STOPPED or task.waiting_for == "key")


APPROVE = Action("approve", lambda task: is_approvable(task) and not task.parent_id)
CANCEL = Action("cancel", lambda task: task.status in (*ACTIVE, "waiting"))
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
    if task.waiting_for:
        return f"is waiting for {'an' if task.waiting_for[0] == 'a' else 'a'} {task.waiting_for}"
    return f"is {task.status}"


def _way_on(task: Task) -> str:
    if task.parent_id:
        return f"It is a child of {task.parent_id}, and is steered through that task."
    if task.status in ACTIVE:
        return f"Wait with `orchestrata watch {task.id}`, or stop it with `orchestrata cancel`."
    if RESUME.applies(task):
        return f"Go on with `orchestrata resume {task.id}`."
    if is_approvable(task):
        return "Land it with `orchestrata approve`, or send it back with `orchestrata respond`."
    if task.waiting_for == "answer":
        return "Answer it with `orchestrata respond`."
    return ""
