"""The user's working files: taking a snapshot of them, and the one place that changes them."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import PurePath

from orchestrata.config.units import format_size
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import some
from orchestrata.domain.work import SUBMODULE_MODE
from orchestrata.workspace import lfs
from orchestrata.workspace.clutter import CACHES, INSTALLS
from orchestrata.workspace.git import Git, GitError, nul_joined
from orchestrata.workspace.layout import populated
from orchestrata.workspace.repository import CheckoutState, Repository, holds_home, scratch_index

_SNAPSHOT = "Uncommitted work\n"
_EPOCH = "@0 +0000"
_BLOCK_BYTES, _SPARE_BYTES = 4096, 2**18


def snapshot(repository: Repository, head: str) -> str:
    """A commit of the working files as they are, less what is ignored."""
    return repository.commit(_working_tree(repository), [head], _SNAPSHOT)


def _working_tree(repository: Repository) -> str:
    with _indexed(repository) as git:
        for entry in git.fields("ls-files", "-z", "--stage"):
            path = entry.partition("\t")[2]
            if entry.startswith(SUBMODULE_MODE) and (submodule := populated(repository, path)):
                pin = _as_it_stands(submodule)
                git("update-index", "--cacheinfo", SUBMODULE_MODE, pin, path)
        return git.text("write-tree", "--missing-ok")


def _as_it_stands(submodule: Repository) -> str:
    """A commit of a submodule's working files. The same files always give the same commit."""
    state = submodule.state()
    if not state.uncommitted:
        return state.commit
    return snapshot(submodule.dated(_EPOCH), state.commit)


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
    with _changing(repository, repository.git, state.commit, commit) as git:
        git("merge", "-q", "--no-squash", *options, commit)


def apply_uncommitted(repository: Repository, old: str, new: str) -> None:
    """Change the working files from the snapshot `old` to `new`. Index and branch stay."""
    refuse_to_overwrite(_in_the_way(repository, old, new, ()))
    with _indexed(repository) as indexed, _changing(repository, indexed, old, new) as git:
        # No commit will hold a file that sparse patterns would keep out.
        git("read-tree", "-m", "-u", "--no-sparse-checkout", old, new)


@contextlib.contextmanager
def _indexed(repository: Repository) -> Iterator[Git]:
    with scratch_index(repository.git) as (git, index):
        if (repository.git_folder / "index").exists():
            shutil.copy2(repository.git_folder / "index", index)
        git("add", "--update")
        git("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_joined(untracked(git)))
        yield git


def untracked(git: Git) -> list[str]:
    """The new files that a snapshot takes. A repository among them ends in a slash."""
    if holds_home(git):
        return []
    clutter = [f"--exclude={pattern}" for pattern in (*CACHES, *INSTALLS)]
    return git.fields("ls-files", "-z", "-o", "--exclude-standard", *clutter)


def _in_the_way(
    repository: Repository, old: str, new: str, uncommitted: Collection[str]
) -> set[str]:
    """Edited files that the change touches, and files unknown to git where it puts new ones."""
    changes = repository.changes(old, new)
    deleted = {change.path for change in changes if change.action == "deleted"}
    found = {change.path for change in changes} & set(uncommitted)
    for change in changes:
        # Git would remove a submodule's folder whole, to put a file in its place.
        replaced = change.action == "modified" and change.old_mode == SUBMODULE_MODE
        if change.action == "added" or replaced:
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


@contextlib.contextmanager
def _changing(repository: Repository, git: Git, old: str, new: str) -> Iterator[Git]:
    """Git that writes pointers for LFS files. They get their contents once it has finished."""
    _require_room(repository, old, new)
    blobs = _lfs_files(repository, old, new)
    git = _without_filters(repository, git)
    try:
        yield repository.lfs.filtering(git, "--skip") if repository.lfs else git
        if repository.lfs:
            repository.lfs.expand(git, blobs)
    except GitError as error:
        raise OrchestrataError(
            f"Git refused to update your checkout: {error.stderr}\n",
            "Put that right, then approve again.",
        ) from error


def _require_room(repository: Repository, old: str, new: str) -> None:
    """On a full disk git would stop half way, and leave some of the user's files cut short."""
    written = [change.new_blob for change in repository.changes(old, new)]
    sizes, index = repository.git.blob_sizes(written), repository.git_folder / "index"
    needed = sum(sizes.get(blob, 0) + _BLOCK_BYTES for blob in written) + _SPARE_BYTES
    needed += index.stat().st_size if index.exists() else 0
    if needed > (free := shutil.disk_usage(repository.checkout).free):
        raise OrchestrataError(
            f"The disk of {repository.checkout} is too full for this change.",
            f"Free {format_size(needed - free)} or more, then approve again.",
        )


def _lfs_files(repository: Repository, old: str, new: str) -> dict[str, str]:
    """The pointers that the change writes, by path. Only one that moves may lack its object."""
    if repository.lfs is None:
        return {}
    changes = repository.changes(old, new)
    pointers = lfs.pointers(repository.git, (change.new_blob for change in changes))
    blobs = {c.path: c.new_blob for c in changes if c.new_blob in pointers}
    if not blobs:
        return {}
    with scratch_index(repository.git) as (git, _):
        git("read-tree", new)
        blobs = lfs.filtered(git, blobs)
    if blobs and repository.lfs.program is None:
        raise lfs.not_installed()
    known = {change.old_blob for change in changes}
    known |= {blob for blob, pointer in pointers.items() if repository.lfs.file_of(pointer)}
    if lacking := [path for path, blob in blobs.items() if blob not in known]:
        raise OrchestrataError(
            f"Your LFS store lacks the contents of {some(lacking)}.",
            "Run `git lfs fetch --all`, or have the agent write them with `orchestrata respond`.",
        )
    return blobs


def _without_filters(repository: Repository, git: Git) -> Git:
    """A filter may be a script in the project, which the agent may have edited."""
    names = {key.rpartition(".")[0] for key in repository.settings if key.startswith("filter.")}
    blank = ("clean=", "smudge=", "process=", "required=false")
    return git.using(*(f"{name}.{key}" for name in names for key in blank))
