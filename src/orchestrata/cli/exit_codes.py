"""The one map from outcomes to exit codes."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Status, Task

SUCCESS, FAILURE, USAGE, NEEDS_WORK, BLOCKED, WAITING, CANCELLED = 0, 1, 2, 3, 4, 5, 130

_STATUSES: dict[Status, int] = {
    "queued": SUCCESS,
    "running": SUCCESS,
    "resolved": SUCCESS,
    "landed": SUCCESS,
    "rejected": FAILURE,
    "needs_work": NEEDS_WORK,
    "blocked": BLOCKED,
    "waiting": WAITING,
    "cancelled": CANCELLED,
}
_ERRORS = {"usage": USAGE, "forbidden": USAGE, "blocked": BLOCKED}


def for_task(task: Task) -> int:
    """A card that rests on the board has done what was asked of it."""
    return SUCCESS if task.waiting_for == "board" else _STATUSES[task.status]


def for_error(error: OrchestrataError) -> int:
    return _ERRORS.get(error.kind, FAILURE)
