"""The tool `delegate`: start a child, wait for it, and land its work in the parent's workspace."""

import functools
from collections.abc import Coroutine
from typing import Any, TypeVar

import msgspec

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Returned
from orchestrata.domain.records import Task
from orchestrata.domain.threads import to_the_end
from orchestrata.kernel import lifecycle
from orchestrata.kernel.delegation.context import transcript
from orchestrata.kernel.delegation.output import output_of
from orchestrata.kernel.delegation.parent_workspace import ParentWorkspace
from orchestrata.kernel.delegation.spawn import Delegation, spawn
from orchestrata.kernel.job import plan
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.landing import Landing
from orchestrata.kernel.live import LiveRun
from orchestrata.kernel.stamps import new_id
from orchestrata.models.compaction.cut import cut

T = TypeVar("T")

_SHARED_TOKENS = 8_000


async def delegate(kernel: Kernel, parent: LiveRun, request: Delegation) -> dict[str, object]:
    """However this ends, the child has stopped by then, with its work saved."""
    _require_room(parent)
    ledger = kernel.services.ledger
    task_id = new_id("tsk", 6, ledger.task)
    parent.children.add(task_id)
    try:
        await spawn(kernel.dispatcher, parent, request, task_id)
        async with parent.waits.aside():
            await _see_through(kernel, parent, task_id)
    finally:
        if ledger.task(task_id):
            child = await to_the_end(_conclude(kernel, parent, task_id))
        else:
            parent.children.discard(task_id)
    result = {name: getattr(child, name) for name in ("id", "status", "verified", "reasons")}
    if child.spec and child.spec.context == "shared":
        result["context"] = cut(transcript(ledger, task_id), _SHARED_TOKENS)
    return {**result, **msgspec.to_builtins(child.output)}


def _require_room(parent: LiveRun) -> None:
    limits = parent.job.limits
    if parent.authority.depth >= limits.depth:
        raise parent.authority.refuse_delegation(
            f"Delegation may go {limits.depth} agents deep. Do it yourself."
        )
    if len(parent.children) >= limits.children:
        raise parent.authority.refuse_delegation(
            f"A run may have {limits.children} children. Do the rest yourself."
        )


async def _see_through(kernel: Kernel, parent: LiveRun, task_id: str) -> None:
    """A change that no longer fits the parent's workspace goes back to the child's agent."""
    services, job = kernel.services, parent.job
    for tries_left in reversed(range(job.limits.attempts)):
        await kernel.dispatcher.settled(task_id)
        async with kernel.holding(task_id) as journal:
            child, brief = journal.task, services.briefs.load(task_id)
            if not (child.commit and lifecycle.is_approvable(child)):
                return
            journal.parent = parent.journal
            # Once landed, the parent's gate must see whether a person should review it.
            journal.record(output=output_of(services.ledger, child))
            target = ParentWorkspace(parent, child.base)
            replan = functools.partial(plan, services, brief, job.repository, child.base, job.env)
            try:
                async with target.lock:
                    landing = Landing(job.repository, journal, target, replan, _whatever_happens)
                    sent_back = await landing.land(child.commit)
            except OrchestrataError as error:
                await journal.become("blocked", reasons=(str(error),))
                return
            if not (sent_back and tries_left):
                return
            await kernel.dispatcher.send_back(journal, sent_back, job.env)


async def _whatever_happens(work: Coroutine[Any, Any, T]) -> T:
    return await work


async def _conclude(kernel: Kernel, parent: LiveRun, task_id: str) -> Task:
    """A child that still waits would keep its parent from passing the gate."""
    async with kernel.holding(task_id) as journal:
        await kernel.stop(journal, journal.task.reasons)
        output = output_of(kernel.services.ledger, kernel.stored(task_id))
        await journal.record(output=output)
        await kernel.close(journal)
    parent.journal.record(Returned(task_id, journal.task.status, output))
    return kernel.stored(task_id)
