"""The workspaces that a worker keeps, so that an agent's next run can go on in its own.

A worker is never told that a task has closed, so it keeps those of its latest few.
"""

import logging
import os
from collections.abc import Mapping

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.fleet.wire.messages import Assignment
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.cleanup import repository_of, salvage
from orchestrata.ledger.stamps import named_by_us
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.clone import Clone

KEPT_WORKSPACES = 8

log = logging.getLogger(__name__)


async def resumable(
    services: Services, env: Mapping[str, str], assignment: Assignment
) -> str | None:
    """The agent's conversation, if the run before this one was here. Its files may stay too."""
    task, earlier = assignment.task, services.ledger.task(assignment.task.id)
    if earlier is None or not services.briefs.has(task.id):
        return None
    if earlier.runs != task.runs[:-1] or earlier.agent != task.agent:
        await _remove(services, env, earlier)
        return None
    if not assignment.continues or earlier.base != task.base:
        await (await _saved(services, env, earlier)).release()
    return services.briefs.load(task.id).conversation


async def clear_scratch(services: Services) -> None:
    """Remove what a crash has left. No run may be under way."""
    for folder in named_by_us(services.checkouts):
        await off_loop(remove_folder, folder)


def kept(services: Services) -> list[Task]:
    """The tasks that have a workspace, the oldest first."""
    briefs = sorted((services.state / "briefs").glob("tsk_*.json"), key=os.path.getmtime)
    return [task for file in briefs if (task := services.ledger.task(file.stem))]


async def tidy(services: Services, env: Mapping[str, str], before: str = "") -> None:
    """Remove all idle workspaces but the latest few, and any that last ran `before` that time."""
    async with services.lock("tidying"):
        idle = [task for task in kept(services) if not services.lock(task.id).locked()]
        latest = [task.id for task in idle[-KEPT_WORKSPACES:] if task.updated >= before]
        for task in (task for task in idle if task.id not in latest):
            try:
                if not (lock := services.lock(task.id)).locked():
                    async with lock:
                        await _remove(services, env, task)
            except (OrchestrataError, OSError) as error:
                log.warning("The workspace of %s is kept. %s", task.id, error)


async def _saved(services: Services, env: Mapping[str, str], task: Task) -> Clone:
    """What never reached the coordinator stays under the task's refs, in the store."""
    await salvage(services, Journal(services.ledger, task))
    return services.workspace(task.id, await repository_of(task.checkout, env))


async def _remove(services: Services, env: Mapping[str, str], task: Task) -> None:
    if (services.workspaces / task.id).exists():
        await (await _saved(services, env, task)).remove()
    services.briefs.delete(task.id)
