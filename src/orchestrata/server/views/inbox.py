"""What waits for a person. A child's needs are shown once, on the task that the user follows."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from orchestrata.domain.records import Approval, Status, Task
from orchestrata.domain.views import Inbox, ListInbox, Need, NeedKind
from orchestrata.kernel.running.asking import asks
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks import lifecycle
from orchestrata.ledger.browsing import snapshot
from orchestrata.server.views.offers import is_pushed, offers_for, offers_for_approval
from orchestrata.server.views.rows import row_of

_MAY_NEED: tuple[Status, ...] = ("waiting", "resolved", "needs_work", "blocked")
_URGENCY: tuple[NeedKind, ...] = get_args(NeedKind)


def inbox_of(ledger: Path, approvals: list[Need], params: ListInbox) -> Inbox:
    """It reads every open task, so it is for a thread."""
    approvals = [n for n in approvals if params.project_root in (None, n.task.project_root)]
    total = len(approvals)

    def waiting(tasks: Iterable[Task]) -> Iterator[tuple[NeedKind, Task]]:
        nonlocal total
        for task in tasks:
            if kind := _kind_of(task):
                total += 1
                yield kind, task

    with snapshot(ledger) as then:
        found = waiting(then.tasks(_MAY_NEED, params.project_root))
        first = heapq.nlargest(params.limit, found, key=_urgency)
    needs = approvals + [_need(kind, task) for kind, task in first]
    return Inbox(needs[: params.limit], total, then.seq)


def needs_of(services: Services, task: Task) -> list[Need]:
    approvals = [
        _approval(approval, task)
        for approval, line in _pending(services)
        if any(each.id == task.id for each in line)
    ]
    is_steerable = not task.parent_id or task.waiting_for == "answer"
    kind = _kind_of(task) if is_steerable else None
    return approvals + ([_need(kind, task)] if kind else [])


def pending_approvals(services: Services) -> list[Need]:
    return [_approval(approval, line[-1]) for approval, line in _pending(services)]


def _pending(services: Services) -> Iterator[tuple[Approval, list[Task]]]:
    """The newest first, each with its task and that task's ancestors."""
    for pending in reversed(services.approvals.values()):
        line: list[Task] = []
        name: str | None = pending.approval.task_id
        while name and (task := services.ledger.task(name)):
            line.append(task)
            name = task.parent_id
        if line:
            yield pending.approval, line


def _urgency(found: tuple[NeedKind, Task]) -> tuple[int, str]:
    return -_URGENCY.index(found[0]), found[1].updated


def _kind_of(task: Task) -> NeedKind | None:
    if task.waiting_for == "answer":
        return "question"
    if task.waiting_for == "plan":
        return "plan"
    if task.waiting_for == "board":
        return "spec" if task.column == "spec_review" else None
    if lifecycle.is_approvable(task):
        return None if is_pushed(task) else "review"
    return (
        "stuck" if task.status in ("needs_work", "blocked") or task.waiting_for == "key" else None
    )


def _need(kind: NeedKind, task: Task) -> Need:
    texts = tuple(reason.removeprefix(asks("")) for reason in task.reasons)
    return Need(id=task.id, kind=kind, task=row_of(task), texts=texts, actions=offers_for(task))


def _approval(approval: Approval, task: Task) -> Need:
    return Need(
        id=approval.id,
        kind="approval",
        task=row_of(task),
        texts=approval.reasons,
        approval=approval,
        actions=offers_for_approval(approval),
    )
