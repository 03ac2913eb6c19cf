"""The folders that a workflow's `after_create` hook filled, and the project of each."""

import hashlib
import os
import shlex
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import Session, Task
from orchestrata.workspace.repository import Repository

_MARK = "orchestrata-mark"


class HookFolder(Struct, frozen=True, kw_only=True):
    """`session` is the workflow's own. `mark` is None until the hook has succeeded, and then is
    also in the folder's git directory, which tells it from any later folder at that path.

    Of the ignored paths that the hook left, `mounted` are laid over a workspace and `planted` are
    copied into it.
    """

    folder: str
    workflow: str
    identifier: str
    session: Session
    mark: str | None = None
    mounted: tuple[str, ...] = ()
    planted: tuple[str, ...] = ()


class HookFolders:
    """Paths that differ only in case count as one, as they do on some disks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def at(self, path: Path) -> HookFolder | None:
        try:
            return msgspec.json.decode(self._record(path).read_bytes(), type=HookFolder)
        except FileNotFoundError:
            return None

    def of(self, repository: Repository) -> HookFolder | None:
        hook_folder, mark = self.at(repository.checkout), repository.git_folder / _MARK
        return (
            hook_folder
            if hook_folder and mark.is_file() and mark.read_text() == hook_folder.mark
            else None
        )

    def project_of(self, repository: Repository) -> str:
        """Whose trust, allowed hosts and memory apply in this checkout."""
        hook_folder = self.of(repository)
        return hook_folder.session.project_root if hook_folder else str(repository.root)

    def is_clone(self, repository: Repository) -> bool:
        """Whether a hook cloned it, rather than adding a worktree or starting a repository."""
        is_filled = repository.root == repository.checkout and self.of(repository) is not None
        return is_filled and "origin" in repository.git.text("remote").split()

    def refuse_landing(self, repository: Repository, task: Task) -> None:
        """Work that landed in a hook's clone would close its issue, and be deleted with it."""
        if self.is_clone(repository):
            pull = shlex.join(["git", "pull", task.checkout, task.branch])
            raise UsageError(
                f"Nothing lands in {task.checkout}, a clone that is deleted with its issue.",
                f"Run `orchestrata approve {task.id} --pr`. Or run `{pull}` in a checkout of "
                "yours, and close the issue.",
            )

    def save(self, hook_folder: HookFolder, repository: Repository | None = None) -> None:
        if repository and hook_folder.mark:
            write_private(repository.git_folder / _MARK, hook_folder.mark.encode())
        self._folder.mkdir(mode=0o700, exist_ok=True)
        write_private(self._record(Path(hook_folder.folder)), msgspec.json.encode(hook_folder))

    def delete(self, path: Path) -> None:
        self._record(path).unlink(missing_ok=True)

    def _record(self, path: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(str(path).casefold())).hexdigest()
        return self._folder / f"{digest[:32]}.json"
