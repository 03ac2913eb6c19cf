"""A private checkout of one commit, which a sandbox mounts at the user's own path."""

import hashlib
import os
import shutil
import stat
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.config.system import RUN_FOLDER
from orchestrata.domain.errors import Blocked
from orchestrata.sandbox.profile import Mount
from orchestrata.workspace import history, lfs
from orchestrata.workspace.git import Git, GitError, nul_joined, write_git_folder
from orchestrata.workspace.layout import Layout, Part
from orchestrata.workspace.settings import clone_files, core_settings

OBJECTS_INSIDE = RUN_FOLDER / "objects"
# git-lfs looks for objects beside each of git's alternates.
_LFS_INSIDE = RUN_FOLDER / "lfs"


class Checkout(Struct, frozen=True):
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def objects(self) -> Path:
        return self.folder / "objects"

    def index(self, path: str = "") -> Path:
        """Our copy of the project's index, or a submodule's, from before any sandbox ran."""
        suffix = f"-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}" if path else ""
        return self.folder / f"index{suffix}"

    def indexes(self) -> list[Path]:
        return list(self.folder.glob("index*"))

    def pins(self) -> dict[str, str]:
        """The commit of each submodule, by its path."""
        file = self.folder / "submodules"
        pins = msgspec.msgpack.decode(file.read_bytes()) if file.exists() else {}
        return {os.fsdecode(path): pin for path, pin in pins.items()}

    def create(self, layout: Layout, packs: Path, branch: str | None) -> None:
        """Write the files, or bring a spare's up to date. Only an agent's has a `branch`.

        This is the only time that git runs against the clone's `.git`: it is new, and no agent
        has seen it.
        """
        self.tree.mkdir(parents=True, exist_ok=True)
        for part in layout.parts:
            # A sparse checkout may leave a submodule out.
            if (self.tree / part.path).is_dir():
                self._create_part(part, packs, branch)
        if layout.pins:
            pins = {os.fsencode(path): pin for path, pin in layout.pins.items()}
            (self.folder / "submodules").write_bytes(msgspec.msgpack.encode(pins))

    def _create_part(self, part: Part, packs: Path, branch: str | None) -> None:
        tree, repository = self.tree / part.path, part.repository
        files = clone_files(repository) | {
            "shallow": history.supply(part, packs, self.objects, lasting=bool(branch)),
            "objects/info/alternates": f"{Mount(self.objects, OBJECTS_INSIDE).seen}\n",
            "HEAD": f"{part.start}\n",
        }
        if not part.path:
            ref = f"refs/heads/{branch or 'check'}"
            files |= {"HEAD": f"ref: {ref}\n", ref: f"{part.start}\n"}
        write_git_folder(tree / ".git", part.start, {n: text for n, text in files.items() if text})
        index = tree / ".git/index"
        if self.index(part.path).exists():
            # Its files are verified, so git need not read those that are as young as the index.
            os.utime(self.index(part.path).rename(index), (time.time() + 2,) * 2)
        git = repository.git.apart(tree, GIT_OBJECT_DIRECTORY=str(self.objects))
        _write_files(part, git.using("filter.lfs.process=", "filter.lfs.required=false"))
        if repository.lfs and part.attributes:
            held = repository.lfs.expand(git, lfs.tracked(git))
            repository.lfs.lend(held if branch else (), self.folder / "lfs")
        shutil.copy2(index, self.index(part.path))

    def mounts(self, at: Path, *, writable: bool) -> tuple[Mount, ...]:
        lent = [Mount(store, _LFS_INSIDE) for store in [self.folder / "lfs"] if store.exists()]
        return Mount(self.tree, at, writable), Mount(self.objects, OBJECTS_INSIDE), *lent


def recipe(layout: Layout) -> object:
    """All that decides how a blob is written out. Checkouts that agree on it can share files."""
    return list(layout.pins), [
        (part.path, part.attributes, user.common_folder, user.lfs, user.sparse, core_settings(user))
        for part in layout.parts
        for user in [part.repository]
    ]


def _write_files(part: Part, git: Git) -> None:
    try:
        git.using("checkout.workers=0")("read-tree", "--reset", "-u", part.start)
    except GitError as error:
        if not part.repository.is_partial:
            raise
        raise Blocked(
            f"This partial clone lacks files of the commit {part.base[:12]}: {error.stderr}\n",
            "Check that commit out once, so that git fetches them.",
        ) from error
    if part.repository.sparse and part.start != part.base:
        # The checks must see the whole change, even where it leaves the user's patterns.
        changes = part.repository.changes(part.base, part.start)
        paths = nul_joined([change.path for change in changes if change.action != "deleted"])
        options = ("-f", "-u", "--ignore-skip-worktree-bits", "-z", "--stdin")
        git("checkout-index", *options, stdin=paths)


def remove_folder(folder: Path) -> None:
    """Remove a folder that an agent wrote, even where it took away our permissions."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, children, _ in os.walk(folder):
        for child in (os.path.join(parent, name) for name in children):
            if not os.path.islink(child):
                os.chmod(child, stat.S_IRWXU)
    if os.path.lexists(folder):
        shutil.rmtree(folder)
