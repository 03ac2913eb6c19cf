"""Saving all the work in an issue's folder, before that folder is deleted."""

import secrets
from pathlib import Path

from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.cleanup import salvage
from orchestrata.kernel.tasks.hook_folders import HookFolder
from orchestrata.workspace import refs, worktree
from orchestrata.workspace.archive import Archive
from orchestrata.workspace.repository import Repository


async def archive_work(services: Services, hook_folder: HookFolder, repository: Repository) -> None:
    """Save every task's commits, and whatever a person has done in the folder, outside it."""
    ledger, root = services.ledger, hook_folder.session.project_root
    tasks = [
        task for task in ledger.tasks(project_root=root) if task.checkout == hook_folder.folder
    ]
    head = (await off_loop(repository.state)).commit
    archive = Archive(services.archives, root, head)
    async with services.lock(f"archive {archive.folder}"):
        # An earlier folder at this path had tasks of its own.
        env, journals = repository.git.env, []
        for task in tasks:
            if not await off_loop(archive.holding, task.id, env):
                journals.append(journal := Journal(ledger, task))
                await salvage(services, journal)
        commits = await off_loop(_worth_keeping, repository, head, [j.task for j in journals])
        await off_loop(archive.take, repository, commits)
    for journal in journals:
        if journal.task.commit and not journal.task.parent_id:
            notice = f"Its folder was removed. Its commits are in {archive.folder}."
            await journal.record(notices=(*journal.task.notices, notice))


def _worth_keeping(repository: Repository, head: str, tasks: list[Task]) -> dict[str, str]:
    commits: dict[str, str] = {}
    for task in tasks:
        own = f"refs/orchestrata/{task.id}"
        if repository.git("rev-parse", "-q", "--verify", f"{task.base}^{{commit}}", ok=(0, 1)):
            commits |= refs.named(repository, own) | {f"{own}/{refs.BASE}": task.base}
    theirs = {"files": worktree.snapshot(repository, head)}
    # A linked worktree's branches and stashes are its parent's, and stay there.
    if not repository.is_linked:
        theirs |= {
            r.removeprefix("refs/"): c for r, c in refs.named(repository, "refs/heads").items()
        }
        stashes = repository.git.text("stash", "list", "--format=%H").split()
        theirs |= {f"stash/{number}": commit for number, commit in enumerate(stashes)}
    name = f"{Path(repository.checkout).name.replace('.', '_')}-{secrets.token_hex(4)}"
    return commits | {f"refs/folders/{name}/{ref}": commit for ref, commit in theirs.items()}
