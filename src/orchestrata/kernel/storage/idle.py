"""Freeing the workspaces of open tasks that lie idle, if commits hold all of their work.

The next run gets a new one, made from the task's commit.
"""

from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.storage.sweep import DAY_SECONDS, Sweep, size_of
from orchestrata.kernel.tasks.cleanup import storage_of
from orchestrata.ledger.stamps import ago, named_by_us
from orchestrata.workspace import refs
from orchestrata.workspace.clone import is_unsaved

# Beyond the newest, a clone goes after an idle day. Its home folder stays for `storage.keep`.
_KEPT_CLONES = 20


async def free_idle(sweep: Sweep, kernel: Kernel) -> None:
    services = sweep.services
    found = (services.ledger.task(folder.name) for folder in named_by_us(services.workspaces))
    tasks = sorted(filter(None, found), key=lambda task: task.updated, reverse=True)
    for place, task in enumerate(tasks):
        is_old = task.updated < sweep.before
        is_surplus = place >= _KEPT_CLONES and task.updated < ago(DAY_SECONDS)
        top = services.ledger.lineage(task.id)[-1]
        # Whoever holds the lock is about to use the task.
        if (is_old or is_surplus) and not (lock := services.lock(top.id)).locked():
            async with lock:
                with sweep.trying(f"The workspace of {task.id}"):
                    if (
                        _is_at_rest(kernel, kernel.stored(top.id))
                        and kernel.stored(task.id) == task
                    ):
                        await _free(sweep, kernel, task, is_old)


def _is_at_rest(kernel: Kernel, task: Task) -> bool:
    is_running = task.id in kernel.services.live or Journal(kernel.services.ledger, task).is_running
    return task.status not in ACTIVE and not is_running


def _is_as_recorded(journal: Journal, pins: dict[str, str]) -> bool:
    """After a restore, the refs and the workspace can hold newer work than the task's commit."""
    task, run = journal.task, journal.run
    known = {task.commit, run and run.commit}
    for ref, commit in pins.items():
        name = ref.rpartition("/")[2].removesuffix("-left-out")
        if name.startswith("run_") and name not in task.runs[:-1] and commit not in known:
            return False
    return not task.commit or task.commit in pins.values()


async def _free(sweep: Sweep, kernel: Kernel, task: Task, with_home: bool) -> None:
    """What was left out of the change may be too large for any commit, and so only here."""
    services = sweep.services
    folder = services.workspaces / task.id
    part = folder if with_home else folder / "clone"
    if not (part.exists() and services.briefs.has(task.id) and _is_at_rest(kernel, task)):
        return
    if is_unsaved(folder) or task.left_out or task.left_out_commit:
        return
    brief = services.briefs.load(task.id)
    repository = await storage_of(services, task, brief.env)
    pins = await off_loop(refs.named, repository, f"refs/orchestrata/{task.id}")
    if not _is_as_recorded(Journal(services.ledger, task), pins):
        return
    if sweep.removes("workspace", part, await off_loop(size_of, part)):
        workspace = services.workspace(task.id, repository)
        if with_home:
            brief.conversation = None
            await services.briefs.save(brief)
        await (workspace.remove() if with_home else workspace.release())
