"""Saving what a run left behind, and removing a workspace only after that."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import CLOSED, Run, Task
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.saving import save_work, set_aside
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.lifecycle import is_done
from orchestrata.workspace import refs
from orchestrata.workspace.archive import Archive
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.clone import is_unsaved, origin_of
from orchestrata.workspace.repository import Repository

log = logging.getLogger(__name__)


async def repository_of(checkout: str, env: Mapping[str, str]) -> Repository:
    """A task's repository, and never another that happens to contain its folder."""
    if not os.path.lexists(os.path.join(checkout, ".git")):
        raise OrchestrataError(f"The checkout {checkout} is gone.", "Put it back, and try again.")
    return await off_loop(Repository.find, Path(checkout), env)


async def storage_of(services: Services, task: Task, env: Mapping[str, str]) -> Repository:
    """Where a task's commits are kept, which outlasts a linked worktree or an issue's folder."""
    archive = Archive(services.archives, task.project_root, task.base)
    if archive.folder.exists() and (store := await off_loop(archive.holding, task.id, env)):
        return store
    try:
        return await repository_of(task.checkout, env)
    except OrchestrataError:
        if project := Repository.without_checkout(Path(task.project_root), env):
            return project
        raise


async def salvage(services: Services, journal: Journal) -> None:
    """Save whatever the task's workspace holds that no commit does."""
    task = journal.task
    if is_unsaved(services.workspaces / task.id):
        repository = await storage_of(services, task, services.briefs.load(task.id).env)
        await save_work(services, repository, services.workspace(task.id, repository), journal)


async def clear_away(services: Services, journal: Journal) -> None:
    """Remove what a closed task no longer needs. If that fails, the next daemon tries again."""
    if not services.briefs.has(task_id := journal.task.id):
        return
    try:
        await salvage(services, journal)
        repository = await storage_of(services, journal.task, services.briefs.load(task_id).env)
        await off_loop(_drop_refs, repository, journal.task, services.ledger.runs_of(task_id))
    except (OrchestrataError, OSError) as error:
        log.warning("The workspace of %s is kept: %s", task_id, error)
        return
    services.briefs.delete(task_id)
    services.later(services.workspace(task_id, repository).remove())


def _drop_refs(repository: Repository, task: Task, runs: list[Run]) -> None:
    """The task's commit stays pinned, and so does all that never became part of a landed change."""
    refs.publish(repository, task.id, {}, task.branch, (task.commit, None))
    earlier = [run.id for run in runs if task.status == "landed" and run.commit != task.commit]
    refs.unpin(repository, task.id, [refs.BASE, *earlier])


async def sweep(services: Services, workspaces: list[Path], checkouts: list[Path]) -> None:
    """Clear the folders that an earlier daemon left and no open task owns."""
    for folder in checkouts:
        await off_loop(remove_folder, folder)
    for folder in workspaces:
        task = services.ledger.task(folder.name)
        try:
            if task is None:
                await _save_orphan(services, folder)
            elif not is_wanted(services, task):
                await salvage(services, Journal(services.ledger, task))
                services.briefs.delete(task.id)
            else:
                continue
            await off_loop(remove_folder, folder)
        except (OrchestrataError, OSError) as error:
            log.warning("The workspace %s is kept: %s", folder, error)


def is_wanted(services: Services, task: Task) -> bool:
    """Whether the task may run again. A team's child may, until it is done or the team closes."""
    if task.parent_id is None:
        return task.status not in CLOSED
    parent, is_over = services.ledger.task(task.parent_id), is_done(task) and task.output
    return bool(task.step and parent and parent.status not in CLOSED and not is_over)


async def _save_orphan(services: Services, folder: Path) -> None:
    if origin := origin_of(folder):
        repository = await repository_of(origin.checkout, os.environ)
        collected = await services.workspace(folder.name, repository).collect()
        commit = await off_loop(set_aside, repository, collected, origin.start)
        await off_loop(refs.pin, repository, folder.name, {"recovered": commit})
        log.warning("Saved %s to refs/orchestrata/%s/recovered", folder, folder.name)
