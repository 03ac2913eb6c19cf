"""Making a checkout of whatever a hook left in a folder."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from orchestrata.domain.errors import Blocked
from orchestrata.workspace.git import Git, nul_joined
from orchestrata.workspace.repository import NoRepository, Repository, git_in
from orchestrata.workspace.worktree import untracked

_FIRST = "What `after_create` left\n"


def adopt(folder: Path, env: Mapping[str, str]) -> Repository:
    """A folder with no repository gets one, and a repository with no commit its first."""
    if not os.path.lexists(folder / ".git"):
        git_in(folder, env)("init", "-q", "--template=", "--initial-branch=main")
    repository = _own_repository(folder, env)
    git = repository.git
    if not git("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1)):
        _add_all(git)
        git("update-ref", "HEAD", repository.commit(git.text("write-tree"), [], _FIRST))
    return repository


def _own_repository(folder: Path, env: Mapping[str, str]) -> Repository:
    """A copy of a linked worktree still names the git directory of its original."""
    with contextlib.suppress(NoRepository):
        repository = Repository.find(folder, env)
        owner = repository.checkout
        if repository.is_linked:
            named = (repository.git_folder / "gitdir").read_text().removesuffix("\n")
            owner = (repository.git_folder / named).resolve().parent
        if owner == folder:
            return repository
    raise Blocked(
        "The hook `after_create` left a .git that is damaged, or belongs to another folder.",
        "Have it use `git clone` or `git worktree add`, or leave .git out.",
    )


def _add_all(git: Git) -> None:
    """Repositories in the folder count as plain files. Git enters one that its index reaches."""
    empty = git.text("hash-object", "-w", "--stdin")
    while nested := [path for path in untracked(git) if path.endswith("/")]:
        entries = [f"100644 {empty}\t{path}.orchestrata-entered" for path in nested]
        git("update-index", "-z", "--index-info", stdin=nul_joined(entries))
    git("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_joined(untracked(git)))
    git("add", "--update")
