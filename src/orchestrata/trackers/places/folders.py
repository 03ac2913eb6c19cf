"""Naming, making, recognising and deleting the folder of an issue. Calls block."""

import hashlib
import os
import re
import secrets
import stat
from pathlib import Path

from msgspec.structs import replace

from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.domain.places import Env
from orchestrata.kernel.environment.setup_cache import left_behind
from orchestrata.kernel.tasks import intake
from orchestrata.kernel.tasks.hook_folders import HookFolder, HookFolders
from orchestrata.workspace import worktree
from orchestrata.workspace.adoption import adopt
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.layout import layout_of
from orchestrata.workspace.repository import Repository

# A hook needs its folder empty, so until it is done only this mode tells the folder from a user's.
UNFINISHED = stat.S_ISVTX | stat.S_IRWXU

_IGNORE_FILE = ".gitignore"
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]")
_RESERVED = ("", ".", "..", ".git", _IGNORE_FILE)
# Disks allow 255 bytes, and the tools that a hook runs make longer names from this one.
_LONGEST = 128
_HASH_CHARS = 16


def key_for(identifier: str) -> str:
    """An identifier that is a safe name is its own key."""
    is_safe = not _UNSAFE.search(identifier) and identifier.lower() not in _RESERVED
    return identifier if is_safe and len(identifier) <= _LONGEST else _hashed(identifier)


def second_key_for(identifier: str, workflow: str) -> str:
    """For when another issue, of this workflow or of another, has the first."""
    return _hashed(identifier, f"\0{workflow}")


def _hashed(identifier: str, salt: str = "") -> str:
    digest = hashlib.sha256((identifier + salt).encode(errors="surrogatepass")).hexdigest()
    return f"{_UNSAFE.sub('_', identifier)[: _LONGEST - _HASH_CHARS - 2]}--{digest[:_HASH_CHARS]}"


def finished(hook_folders: HookFolders, folder: Path, env: Env) -> Repository | None:
    """The checkout at this path, if it is one that a hook of ours filled."""
    hook_folder = hook_folders.at(folder)
    if (
        not (hook_folder and hook_folder.mark and os.path.lexists(folder / ".git"))
        or folder.is_symlink()
    ):
        return None
    try:
        repository = Repository.find(folder, env)
    except OrchestrataError:
        return None
    return repository if repository.checkout == folder and hook_folders.of(repository) else None


def clear_unfinished(hook_folders: HookFolders, folder: Path) -> None:
    """Remove what is left of a folder whose filling or deletion was cut short."""
    if (
        (hook_folder := hook_folders.at(folder))
        and not hook_folder.mark
        and os.path.lexists(folder)
    ):
        mode = folder.lstat().st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_ISVTX:
            remove_folder(folder)
    if not os.path.lexists(folder):
        hook_folders.delete(folder)


def begin(hook_folders: HookFolders, hook_folder: HookFolder) -> None:
    folder = Path(hook_folder.folder)
    clear_unfinished(hook_folders, folder)
    if os.path.lexists(folder):
        kind = "symlink" if folder.is_symlink() else "folder" if folder.is_dir() else "file"
        raise Blocked(
            f"{folder} is a {kind} that Orchestrata did not make, and it stays as it is.",
            "Move it away, or set another `workspace.root`.",
        )
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.listdir(folder.parent):
            # The root may lie in a repository, whose uncommitted work it must not become.
            (folder.parent / _IGNORE_FILE).write_text("*\n")
        hook_folders.save(hook_folder)
        folder.mkdir(UNFINISHED)
        folder.chmod(UNFINISHED)
    except OSError as error:
        raise Blocked(
            f"The folder {folder} cannot be made: {error.strerror}.",
            "Set `workspace.root` to a folder that you can write in.",
        ) from error


def finish(hook_folders: HookFolders, hook_folder: HookFolder, env: Env) -> Repository:
    folder = Path(hook_folder.folder)
    if folder.is_symlink() or not folder.is_dir():
        raise Blocked(f"The hook `after_create` took away its own folder, {folder}.")
    repository = adopt(folder, env)
    whole = worktree.snapshot(repository, repository.state().commit)
    files = layout_of(repository, whole, whole).files()
    mounted, planted = left_behind(repository, folder, files, "after_create")
    hook_folder = replace(hook_folder, mark=secrets.token_hex(16), mounted=mounted, planted=planted)
    hook_folders.save(hook_folder, repository)
    folder.chmod(stat.S_IRWXU)
    return repository


def is_dirty(repository: Repository) -> bool:
    """Whether a snapshot differs from HEAD. A nested repository is untracked, but in none."""
    state = repository.state()
    if not intake.unseen_work(state):
        return False
    return bool(repository.changes(state.commit, worktree.snapshot(repository, state.commit)))


def delete(
    hook_folders: HookFolders, hook_folder: HookFolder, repository: Repository | None = None
) -> None:
    """Only for a folder that is known to be ours. A linked worktree leaves its parent too."""
    folder = Path(hook_folder.folder)
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
    else:
        folder.chmod(UNFINISHED)
        hook_folders.save(replace(hook_folder, mark=None))
        remove_folder(folder)
    if repository and repository.is_linked:
        remove_folder(repository.git_folder)
    hook_folders.delete(folder)
