"""Working out which task or run a user means."""

from collections.abc import Callable

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import OPEN, Approval, Run, Task
from orchestrata.kernel.tasks.lifecycle import Action
from orchestrata.ledger.ledger import Named
from orchestrata.server.caller import Caller

_LISTED = 10


def task_for(caller: Caller, name: str | None, action: Action) -> Task:
    """The named task, or the one task of the session that the action applies to."""
    if name is not None:
        return named_task(caller, name)
    if task := _only(caller, action.applies):
        return task
    action.require(latest := latest_task(caller))
    if latest.waiting_for == "board":
        raise UsageError(f"There is only a card to {action.verb}.", f"Name it, as in {latest.id}.")
    return latest


def task_to_read(caller: Caller, name: str | None) -> Task:
    """The named task, the one that is open, or else the latest."""
    if name is not None:
        return named_task(caller, name)
    return _only(caller, lambda _: True) or latest_task(caller)


def named_task(caller: Caller, name: str) -> Task:
    task = caller.ledger.task(_whole_id(caller, "tasks", "tsk_", name))
    assert task is not None
    return task


def named_approval(caller: Caller, name: str) -> Approval:
    return caller.ledger.approvals(id=_whole_id(caller, "approvals", "apr_", name))[0]


def latest_task(caller: Caller) -> Task:
    """A card that rests on the board counts only if there is nothing else."""
    ledger, session = caller.ledger, caller.session
    for task in ledger.tasks(session_id=session.id, children=False, limit=1):
        if task.waiting_for != "board":
            return task
        enough = len(ledger.cards(session.project_root)) + 1
        latest = ledger.tasks(session_id=session.id, children=False, limit=enough)
        return next((each for each in latest if each.waiting_for != "board"), task)
    raise OrchestrataError("There are no tasks here yet.", "Start one with `orchestrata intent`.")


def run_for(caller: Caller, name: str | None) -> Run:
    """The named run, or the latest of the task that would be shown."""
    ids = (
        task_to_read(caller, None).runs
        if name is None
        else [_whole_id(caller, "runs", "run_", name)]
    )
    if not ids or not (run := caller.ledger.run(ids[-1])):
        raise OrchestrataError("The task has had no run yet.")
    return run


def _only(caller: Caller, applies: Callable[[Task], bool]) -> Task | None:
    """The one open task that fits. Raises if several do, not counting old finished ones."""
    everything = caller.ledger.tasks(session_id=caller.session.id, children=False, statuses=OPEN)
    newest = latest_task(caller).id
    fitting = [task for task in everything if applies(task) and task.waiting_for != "board"]
    fitting = [task for task in fitting if task.id == newest or not _is_done_with(task)] or fitting
    if len(fitting) > 1:
        lines = "".join(f"\n  {t.id}  {t.status:<10}  {t.title}" for t in fitting[:_LISTED])
        more = f"\n  and {len(fitting) - _LISTED} more" if len(fitting) > _LISTED else ""
        raise UsageError(f"Several tasks could be meant. Name one:{lines}{more}")
    return fitting[0] if fitting else None


def _is_done_with(task: Task) -> bool:
    needs_nobody = task.read_only or task.pull_request is not None
    return task.status == "cancelled" or (needs_nobody and task.status == "resolved")


def _whole_id(caller: Caller, table: Named, prefix: str, name: str) -> str:
    start = name if name.startswith(prefix) else prefix + name
    found = caller.ledger.ids_starting(table, start, _LISTED) if name else []
    noun = table.removesuffix("s")
    if not found:
        raise UsageError(
            f"No {noun} has the id {name!r}.", f"`orchestrata {noun} list` shows them."
        )
    if len(found) > 1:
        raise UsageError(f"{name!r} could be {', '.join(found)}.", "Give more of the id.")
    return found[0]
