"""Putting a task's judged tree on its branch at `origin`, on top of whatever is there.

Each run rewrites a task's one commit, while a branch under review may only grow. So what is pushed
is a commit with the same tree, on the last one of the branch that the task's work includes.
"""

from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import Task
from orchestrata.domain.threads import off_loop
from orchestrata.forge.text import inert
from orchestrata.kernel.delivery.origin import Origin
from orchestrata.workspace import refs
from orchestrata.workspace.remote import reaches
from orchestrata.workspace.repository import Repository

_PIN = "pushed"


def included(repository: Repository, task: Task, tip: str | None) -> str:
    """The last commit of the branch that the task's work includes, or else the task's base."""
    pull = task.pull_request
    known = pull.head if pull and pull.base == task.base else task.base
    ref = f"refs/orchestrata/{task.id}/{_PIN}"
    pinned = repository.git.text("for-each-ref", "--format=%(objectname)", ref)
    # The user may have pushed it, or the daemon have ended between a push and its record.
    for own in filter(None, (task.commit, pinned)):
        if reaches(repository, tip, own) and reaches(repository, own, known):
            return own
    return known


async def require_public_base(origin: Origin, task: Task, tip: str | None, with_mine: bool) -> None:
    """A push also publishes the task's base. Refuse if that is the user's unpublished work."""
    if task.target is None:
        raise UsageError(
            "The task started on a detached HEAD, so a pull request would have no base.",
            f"Push it yourself: it is the branch `{task.branch}`.",
        )
    if await off_loop(reaches, origin.repository, tip, task.base):
        return
    target = await origin.remote.tip(task.target)
    if target is None:
        raise UsageError(
            f"`origin` has no branch `{task.target}` for the pull request to go into.",
            f"Run `git push origin {task.target}` first.",
        )
    if with_mine or await off_loop(reaches, origin.repository, target, task.base):
        return
    anyway = f"`orchestrata approve {task.id} --pr --with-mine`"
    if task.dirty:
        raise UsageError(
            "The task started from your uncommitted work, which would be published with it.",
            f"If you want that, run {anyway}.",
        )
    raise UsageError(
        f"The task started from commits of `{task.target}` that `origin` does not have.",
        f"Push them first, or publish them in the pull request with {anyway}.",
    )


async def push(origin: Origin, task: Task, parent: str, tip: str | None) -> str:
    """Returns the commit of the branch that has the task's tree."""
    commit = await off_loop(_on_top, origin.repository, task, parent)
    if commit != tip:
        await off_loop(refs.pin, origin.repository, task.id, {_PIN: commit})
        await origin.remote.push(commit, task.branch)
    return commit


def _on_top(repository: Repository, task: Task, parent: str) -> str:
    assert task.commit
    if not repository.changes(parent, task.commit):
        return parent
    message = repository.git("cat-file", "commit", task.commit).decode().partition("\n\n")[2]
    public = inert(message, markdown=False)
    if parent == task.base and public == message:
        return task.commit
    return repository.commit(f"{task.commit}^{{tree}}", [parent], public)
