"""A task as a line of a list."""

from orchestrata.domain.records import ACTIVE, Status, Task, WaitingFor
from orchestrata.domain.teams import Column
from orchestrata.domain.views import Row, Tone

_TONES: dict[Status, Tone] = {
    "queued": "idle",
    "running": "working",
    "waiting": "waiting",
    "resolved": "good",
    "needs_work": "bad",
    "blocked": "bad",
    "cancelled": "idle",
    "landed": "done",
    "rejected": "idle",
}
_WAITING: dict[WaitingFor | None, str] = {
    "review": "Needs a review",
    "answer": "Needs an answer",
    "approval": "Needs an approval",
    "key": "Needs a key",
    "plan": "Roadmap to approve",
    "tracker": "Waits for its workflow",
}


def title_of(name: Column | Status) -> str:
    return name.replace("_", " ").capitalize()


def row_of(task: Task) -> Row:
    standing = _WAITING.get(task.waiting_for) or title_of(task.status)
    tone = _TONES[task.status]
    if task.column and task.waiting_for == "board":
        standing = title_of(task.column)
        tone = "waiting" if task.column == "spec_review" else "idle"
    has_result = task.commit is not None or task.status == "resolved"
    return Row(
        id=task.id,
        title=task.title,
        status=task.status,
        standing=standing,
        tone=tone,
        verified=task.verified if has_result and task.status not in ACTIVE else None,
        agent=task.agent,
        project=task.project,
        project_root=task.project_root,
        parent_id=task.parent_id,
        labels=task.labels,
        usage=task.usage,
        updated=task.updated,
    )
