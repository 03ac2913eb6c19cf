"""A worker's own `gc`: what no run has used for `storage.keep` goes."""

import logging
import sqlite3
from collections.abc import Mapping

from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.fleet.worker import stores, workspaces
from orchestrata.kernel.services import Services
from orchestrata.kernel.storage.files import drop_caches
from orchestrata.kernel.storage.sweep import DAY_SECONDS, Sweep, is_idle
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.ledger.pruning import pruner_of
from orchestrata.ledger.stamps import start_of_today
from orchestrata.workspace import refs
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.repository import Repository

log = logging.getLogger(__name__)


async def drop_old(services: Services, env: Mapping[str, str], keep: float) -> None:
    sweep = Sweep(services, env, keep, dry_run=False)
    await workspaces.tidy(services, env, before=sweep.before)
    old = [
        task
        for task in services.ledger.tasks()
        if task.updated < sweep.before and not services.briefs.has(task.id)
    ]
    # Only a task's record tells which of a store's refs are its own, so it must outlast them.
    stuck: set[str] = set()
    for store in list(services.state.glob(f"{stores.FOLDER}/*/*")):
        async with services.lock(str(store)):
            kept = [task for task in workspaces.kept(services) if task.checkout == str(store)]
            stuck.add(str(store))
            with sweep.trying(store):
                # A run that is only just starting is not among those that are kept.
                if is_idle(store, max(keep, DAY_SECONDS)) and not kept:
                    await off_loop(remove_folder, store)
                else:
                    await _thin(sweep, await repository_of(str(store), env), kept)
                stuck.remove(str(store))
    await off_loop(drop_caches, sweep)
    await off_loop(_drop_records, sweep, [task.id for task in old if task.checkout not in stuck])
    for problem in sweep.problems:
        log.warning("%s", problem)


async def _thin(sweep: Sweep, store: Repository, kept: list[Task]) -> None:
    """Drop the refs of old tasks. Git's own `gc` then frees what no ref keeps."""
    pins = await off_loop(refs.named, store, "refs/orchestrata")
    names = {ref.split("/")[2] for ref in pins} - {task.id for task in kept}
    tasks = filter(None, map(sweep.services.ledger.task, names))
    old = {task.id: f"refs/heads/{task.branch}" for task in tasks if task.updated < sweep.before}
    work = [*old.values(), *(ref for ref in pins if ref.split("/")[2] in old)]
    in_use = {commit for task in kept for commit in (task.base, task.commit)}
    await off_loop(stores.forget, store, work, in_use)


def _drop_records(sweep: Sweep, task_ids: list[str]) -> None:
    try:
        with pruner_of(sweep.services.ledger.path, lambda: False) as pruner:
            pruner.forget(task_ids, sweep.before, start_of_today())
            pruner.shrink()
    except sqlite3.OperationalError as error:
        sweep.problems.append(f"The records of old tasks are kept: {error}.")
