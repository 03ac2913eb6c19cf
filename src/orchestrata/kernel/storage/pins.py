"""Dropping the refs of tasks that were closed long ago, in projects and in our archives."""

from pathlib import Path

from orchestrata.domain.records import CLOSED, Task
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.storage.sweep import Sweep
from orchestrata.ledger.history import past_of
from orchestrata.workspace import refs
from orchestrata.workspace.archive import Archive
from orchestrata.workspace.repository import Repository

# Any other ref, or one of a run that the ledger lacks, may hold work that nobody has seen.
_KNOWN = (refs.BASE, "merged", "landing", "amended", "pushed")


async def drop_old(sweep: Sweep) -> None:
    services = sweep.services
    for root in await off_loop(_projects, sweep):
        with sweep.trying(f"Every ref in {root}"):
            await off_loop(_drop_from, sweep, Path(root))
    for folder in sorted(services.archives.glob("*.git")):
        async with services.lock(f"archive {folder}"):
            with sweep.trying(f"Every ref in {folder}"):
                store = await off_loop(_drop_from, sweep, folder)
                if store:
                    await off_loop(store.git, "gc", "--quiet", "--prune=now")


def _projects(sweep: Sweep) -> list[str]:
    with past_of(sweep.services.ledger.path) as past:
        return past.projects()


def _drop_from(sweep: Sweep, folder: Path) -> Repository | None:
    """Returns the repository, if it was changed."""
    if not (store := Repository.without_checkout(folder, sweep.env)):
        return None
    spent, unaccepted = dict[str, str](), dict[str, str]()
    with past_of(sweep.services.ledger.path) as past:
        for ref, commit in refs.named(store, "refs/orchestrata").items():
            task_id, _, name = ref.removeprefix("refs/orchestrata/").partition("/")
            family = past.family(task_id)
            if family and _belongs(sweep, family[0], folder) and _is_spent(sweep, family, name):
                is_accepted = name == refs.BASE or family[-1].status == "landed"
                (spent if is_accepted else unaccepted)[ref] = commit
    if unaccepted:
        # While a branch has such work, its ref is how `setup` knows that nobody approved it.
        commits = "\n".join(unaccepted.values()).encode()
        apart = set(
            store.git.text("rev-list", "--stdin", "--not", "--branches", stdin=commits).split()
        )
        spent |= {ref: commit for ref, commit in unaccepted.items() if commit in apart}
    commands = [
        f"delete {r} {commit}\n" for r, commit in spent.items() if sweep.removes("ref", r, 0)
    ]
    if not commands:
        return None
    store.git("update-ref", "--stdin", stdin="".join(commands).encode())
    return store


def _belongs(sweep: Sweep, task: Task, folder: Path) -> bool:
    """Another state folder may have a task of the same id."""
    archive = Archive(sweep.services.archives, task.project_root, task.base)
    return folder in (Path(task.project_root), archive.folder)


def _is_spent(sweep: Sweep, family: list[Task], name: str) -> bool:
    """Whether the ref may go. Work that was left out, or that a child never landed, stays."""
    task, top = family[0], family[-1]
    if top.parent_id or top.status not in CLOSED or top.updated >= sweep.before:
        return False
    if sweep.services.briefs.has(top.id):
        return False
    is_known = name in _KNOWN or name in task.runs
    # Closing an issue closes its task, but nobody has turned down work that was never shown.
    is_unseen = top.issue and top.commit != (top.pull_request and top.pull_request.commit)
    if top.status == "rejected" and not is_unseen:
        return is_known or name.removesuffix("-left-out") in task.runs
    return name == refs.BASE or (is_known and all(each.status == "landed" for each in family))
