"""The refs that keep a task's work in the user's repository."""

from collections.abc import Mapping

from orchestrata.workspace.git import GitError
from orchestrata.workspace.repository import Repository

BASE = "base"
_FOLDER = "orchestrata"


def branch_prefix(repository: Repository) -> str:
    """Git cannot have a branch and a folder of branches under one name."""
    taken = repository.git("rev-parse", "-q", "--verify", f"refs/heads/{_FOLDER}", ok=(0, 1))
    return f"{_FOLDER}-" if taken else f"{_FOLDER}/"


def pin(repository: Repository, task_id: str, commits: Mapping[str, str]) -> None:
    """Keep commits from garbage collection, under refs that branch listings do not show."""
    _update(repository, _pins(task_id, commits))


def publish(
    repository: Repository,
    task_id: str,
    commits: Mapping[str, str],
    branch: str,
    move: tuple[str | None, str | None],
) -> None:
    """Pin the commits, and move the task's branch from one commit to another.

    A branch that the user has checked out or committed to is theirs now, and stays where it is.
    One at a commit that the task has pinned is still ours: a crash kept that from the ledger.
    """
    old, new = move
    commands, ref = _pins(task_id, commits), f"refs/heads/{branch}"
    listing = ("--format=%(refname) %(objectname)%(worktreepath)", ref, f"refs/{_FOLDER}/{task_id}")
    lines = repository.git.text("for-each-ref", *listing).split("\n")
    named = {name: oid for name, _, oid in (line.partition(" ") for line in lines)}
    found = named.pop(ref, "")
    if found in ("", old, *named.values()):
        if new:
            commands.append(f"update {ref} {new}")
        elif found:
            commands.append(f"delete {ref} {found}")
    try:
        _update(repository, commands)
    except GitError as error:
        # A branch that the user has made since may be in the way. The pins alone keep the work.
        if not (commits and ref in error.stderr):
            raise
        pin(repository, task_id, commits)


def tasks_in(repository: Repository, commit: str) -> set[str]:
    """The tasks whose own work is in the commit's history."""
    options = ("--format=%(refname:lstrip=2)", "--merged", commit, "refs/orchestrata")
    names = (line.split("/") for line in repository.git.text("for-each-ref", *options).split())
    return {task_id for task_id, name in names if name != BASE}


def has_commit(repository: Repository, branch: str, commit: str) -> bool:
    return bool(repository.git("for-each-ref", "--contains", commit, f"refs/heads/{branch}"))


def unpin(repository: Repository, task_id: str, names: list[str]) -> None:
    _update(repository, [f"delete refs/orchestrata/{task_id}/{name}" for name in names])


def named(repository: Repository, *folders: str) -> dict[str, str]:
    """Each ref in these folders of refs, with what it names."""
    lines = repository.git.text("for-each-ref", "--format=%(refname) %(objectname)", *folders)
    return dict(line.split(" ") for line in lines.split("\n") if line)


def point(repository: Repository, commits: Mapping[str, str]) -> None:
    _update(repository, [f"update {ref} {commit}" for ref, commit in commits.items()])


def _pins(task_id: str, commits: Mapping[str, str]) -> list[str]:
    return [f"update refs/orchestrata/{task_id}/{name} {oid}" for name, oid in commits.items()]


def _update(repository: Repository, commands: list[str]) -> None:
    if commands:
        repository.git("update-ref", "--stdin", stdin="".join(f"{c}\n" for c in commands).encode())
