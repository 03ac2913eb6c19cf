"""The user's working files: taking a snapshot of them, and the one place that changes them."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import PurePath

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import some
from orchestrata.workspace.clutter import CACHES, INSTALLS
from orchestrata.workspace.git import Git, GitError, nul_joined
from orchestrata.workspace.repository import CheckoutState, Repository, scratch_index


def snapshot(repository: Repository, head: str) -> str:
    """A commit of the working files as they are, less what is ignored."""
    with _indexed(repository) as git:
        return repository.commit(git.text("write-tree"), [head], "Uncommitted work\n")


def refuse_to_overwrite(paths: Collection[str]) -> None:
    if paths:
        raise OrchestrataError(
            f"Landing would overwrite your uncommitted work in {some(sorted(paths))}.",
            "Commit, stash or move it, then approve again.",
        )


def fast_forward(repository: Repository, state: CheckoutState, commit: str) -> None:
    """Move the checked-out branch, and the files that differ, to `commit`."""
    refuse_to_overwrite(_in_the_way(repository, state.commit, commit, state.uncommitted))
    options = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    git = _without_filters(repository, repository.git)
    with _explained():
        git("merge", "-q", "--no-squash", *options, commit)


def apply_uncommitted(repository: Repository, old: str, new: str) -> None:
    """Change the working files from the snapshot `old` to `new`. Index and branch stay."""
    refuse_to_overwrite(_in_the_way(repository, old, new, ()))
    with _indexed(repository) as git, _explained():
        _without_filters(repository, git)("read-tree", "-m", "-u", old, new)


@contextlib.contextmanager
def _indexed(repository: Repository) -> Iterator[Git]:
    with scratch_index(repository.git) as (git, index):
        if (repository.git_folder / "index").exists():
            shutil.copy2(repository.git_folder / "index", index)
        clutter = [f"--exclude={pattern}" for pattern in (*CACHES, *INSTALLS)]
        git("add", "--update")
        paths = git.fields("ls-files", "-z", "-o", "--exclude-standard", *clutter)
        git("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_joined(paths))
        yield git


def _in_the_way(
    repository: Repository, old: str, new: str, uncommitted: Collection[str]
) -> set[str]:
    """Edited files that the change touches, and files unknown to git where it puts new ones."""
    changes = repository.changes(old, new)
    deleted = {change.path for change in changes if change.action == "deleted"}
    found = {change.path for change in changes} & set(uncommitted)
    for change in changes:
        if change.action == "added":
            found |= set(_occupants(repository, change.path, deleted))
    return found


def _occupants(repository: Repository, path: str, leaving: set[str]) -> list[str]:
    for step in map(str, reversed([PurePath(path), *PurePath(path).parents[:-1]])):
        place = repository.checkout / step
        if place.is_symlink() or not place.is_dir():
            return [step] if os.path.lexists(place) and step not in leaving else []
    inside = (
        os.path.relpath(os.path.join(folder, name), repository.checkout)
        for folder, _, names in os.walk(repository.checkout / path)
        for name in names
    )
    return [name for name in inside if name not in leaving]


def _without_filters(repository: Repository, git: Git) -> Git:
    """A filter may be a script in the project, which the agent may have edited."""
    names = {key.rpartition(".")[0] for key in repository.settings if key.startswith("filter.")}
    blank = ("clean=", "smudge=", "process=", "required=false")
    return git.using(*(f"{name}.{key}" for name in names - {"filter.lfs"} for key in blank))


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise OrchestrataError(
            f"Git refused to update your checkout: {error.stderr}\n",
            "Put that right, then approve again.",
        ) from error
