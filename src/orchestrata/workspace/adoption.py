"""Making a checkout of whatever a hook left in a folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from orchestrata.domain.errors import Blocked
from orchestrata.workspace.git import Git, nul_joined
from orchestrata.workspace.repository import Repository, git_in
from orchestrata.workspace.worktree import untracked

_FIRST = "What `after_create` left\n"


def adopt(folder: Path, env: Mapping[str, str]) -> Repository:
    """A folder with no repository gets one, and a repository with no commit its first."""
    if not os.path.lexists(folder / ".git"):
        git_in(folder, env)("init", "-q", "--template=", "--initial-branch=main")
    repository = Repository.find(folder, env)
    if repository.checkout != folder:
        raise Blocked(
            f"The hook `after_create` left a .git that is not the repository of {folder}."
        )
    git = repository.git
    if not git("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1)):
        _add_all(git)
        git("update-ref", "HEAD", repository.commit(git.text("write-tree"), [], _FIRST))
    return repository


def _add_all(git: Git) -> None:
    """Repositories in the folder count as plain files. Git enters one that its index reaches."""
    empty = git.text("hash-object", "-w", "--stdin")
    while nested := [path for path in untracked(git) if path.endswith("/")]:
        entries = [f"100644 {empty}\t{path}.orchestrata-entered" for path in nested]
        git("update-index", "-z", "--index-info", stdin=nul_joined(entries))
    git("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_joined(untracked(git)))
    git("add", "--update")
