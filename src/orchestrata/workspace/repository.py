"""The user's repository. We read it and add objects to it; its checkout we leave alone."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.system import GIT, GIT_LFS, locate, which
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import UMASK_VARIABLE, home_folder
from orchestrata.domain.work import Action, Change
from orchestrata.workspace import operations
from orchestrata.workspace.clutter import is_clutter
from orchestrata.workspace.git import INERT, Git, GitError, nul_joined, quoted, write_git_folder
from orchestrata.workspace.lfs import Lfs, not_installed, parse

# What git needs of the user's environment to find their settings and name.
GIT_VARIABLES = (
    *("PATH", "HOME", "XDG_CONFIG_HOME", "TZ", "SUDO_UID", "EMAIL", UMASK_VARIABLE),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
)
SETTING_VARIABLES = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")
# Work is saved durably, and whatever its line ends.
_DURABLE = ("core.fsync=committed", "core.fsyncMethod=batch", "core.safecrlf=false")
# The names of a git directory that lies in its project's folder.
_HIDDEN = (".git", ".bare")
_ACTIONS: dict[str, Action] = {"A": "added", "D": "deleted"}
# How many words come before the path in each kind of line of `status --porcelain=v2`.
_WORDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class NoRepository(UsageError):
    """A folder lies in no git repository."""


class CheckoutState(Struct, frozen=True):
    """`branch` is None on a detached HEAD, unless the `operation` in progress returns to one."""

    commit: str
    branch: str | None
    uncommitted: tuple[str, ...]
    operation: str | None = None


class Repository:
    """One checkout. `root` is its project, which for a linked worktree is the parent's folder."""

    def __init__(self, git: Git, git_folder: Path, common_folder: Path) -> None:
        self.git = git
        self.checkout = git.cwd
        self.git_folder = git_folder
        self.common_folder = common_folder
        self.root = common_folder.parent if common_folder.name in _HIDDEN else common_folder
        self.changes = functools.lru_cache(maxsize=2)(self._changes)

    @classmethod
    def find(cls, cwd: Path, env: Mapping[str, str]) -> Self:
        git = git_in(cwd, env)
        asked = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        try:
            checkout, own, common = map(Path, git.text("rev-parse", *asked).split("\n"))
        except GitError as error:
            if "not a git repository" not in error.stderr:
                raise UsageError(f"Git cannot use {cwd}: {error.stderr}") from error
            raise NoRepository(
                f"{cwd} is not in a git repository.",
                "Change to your project's folder, or run `git init` and make a first commit.",
            ) from error
        return cls(replace(git, cwd=checkout), own, common)

    @classmethod
    def without_checkout(cls, root: Path, env: Mapping[str, str]) -> Self | None:
        """The objects and refs of a project or a git directory, whose work tree may be gone."""
        for folder in (*(root / name for name in _HIDDEN), root):
            if (folder / "HEAD").is_file() and (folder / "objects").is_dir():
                git = git_in(folder, env).using(GIT_DIR=str(folder), GIT_WORK_TREE=str(folder))
                return cls(git, folder, folder)
        return None

    @functools.cached_property
    def settings(self) -> dict[str, str]:
        """The user's git settings, less those that our own commands override."""
        entries = self.git.fields("config", "-z", "--list")
        # Ours come last, after any that the environment gives.
        pairs = (entry.partition("\n") for entry in entries[: -len((*INERT, *self.git.settings))])
        return {key: value if separator else "true" for key, separator, value in pairs}

    def is_on(self, key: str) -> bool:
        return self.settings.get(key, "").lower() in ("true", "yes", "on", "1")

    def setting_as_path(self, key: str) -> Path | None:
        value = self.settings.get(key)
        if value and value.startswith("~/"):
            return Path(home_folder(self.git.env), value[2:])
        return self.checkout / value if value else None

    @functools.cached_property
    def lfs(self) -> Lfs | None:
        """None unless the user has turned LFS on. They see pointers then, and so does the agent."""
        if not any(self.settings.get(f"filter.lfs.{key}") for key in ("process", "clean")):
            return None
        program = which(GIT_LFS.name, self.git.env.get("PATH"))
        store = self.common_folder / (self.settings.get("lfs.storage") or "lfs")
        return Lfs(program and os.path.realpath(program), store)

    @functools.cached_property
    def sparse(self) -> str:
        """The patterns of a sparse checkout."""
        file = self.git_folder / "info/sparse-checkout"
        is_on = self.is_on("core.sparsecheckout")
        return os.fsdecode(file.read_bytes()) if is_on and file.is_file() else ""

    @property
    def is_linked(self) -> bool:
        return self.git_folder != self.common_folder

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.settings)

    @property
    def identity(self) -> tuple[str, str]:
        email = self.git.env.get("EMAIL", "orchestrata@localhost")
        return self.settings.get("user.name") or "Orchestrata", self.settings.get(
            "user.email", email
        )

    def shallow(self) -> list[str]:
        """The commits at which a shallow clone's history is cut off."""
        file = self.common_folder / "shallow"
        return file.read_text().split() if file.exists() else []

    def borrowed_by(self, objects: Path) -> Git:
        """Git that reads the repository's objects, and writes to this folder."""
        return self.git.using(
            "pack.useBitmaps=false",
            GIT_OBJECT_DIRECTORY=str(objects),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(self.common_folder / "objects"),
        )

    def state(self, *, every_file: bool = False) -> CheckoutState:
        """A new folder counts as one uncommitted path, unless `every_file` is set."""
        options = ("-z", "--porcelain=v2", "--branch", "--no-renames", "--no-ahead-behind")
        untracked = "-uno" if holds_home(self.git) else "-uall" if every_file else "-unormal"
        try:
            lines = self.git.fields("status", *options, untracked)
        except GitError as error:
            if "git-lfs" in error.stderr and self.lfs and self.lfs.program is None:
                raise not_installed() from error
            raise
        header = dict(line.split(" ", 2)[1:] for line in lines if line[0] == "#")
        paths = [
            line.split(" ", _WORDS_BEFORE_PATH[line[0]])[-1]
            for line in lines
            if line[0] != "#" and not (line[0] == "?" and is_clutter(line[2:]))
        ]
        commit, head = header["branch.oid"], header["branch.head"]
        commit = self._empty_start() if commit == "(initial)" else commit
        branch = operations.branch_left(self.git_folder, commit) if head == "(detached)" else head
        return CheckoutState(commit, branch, tuple(paths), operations.in_progress(self.git_folder))

    def _empty_start(self) -> str:
        """What stands for a branch with no commit. It is the same commit every time."""
        made = f"@{int((self.git_folder / 'HEAD').stat().st_mtime)} +0000"
        return self.dated(made).commit(self.git.text("mktree"), [], "Start\n")

    def dated(self, date: str) -> "Repository":
        git = self.git.using(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
        return Repository(git, self.git_folder, self.common_folder)

    def _changes(self, base: str, commit: str) -> list[Change]:
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = self.git.fields("diff-tree", *options, base, commit)
        changes = []
        for description, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, letter = description[1:].split()
            action = _ACTIONS.get(letter, "modified")
            changes.append(Change(path, action, old_mode, new_mode, old_blob, new_blob))
        return changes

    def blob(self, name: str) -> bytes:
        """For an LFS pointer, the contents that it stands for, if the user has them."""
        text = self.git("cat-file", "blob", name)
        file = self.lfs.file_of(pointer) if (pointer := parse(text)) and self.lfs else None
        return file.read_bytes() if file else text

    def files(self, commit: str) -> dict[str, str]:
        """Each file of the commit, with its blob. A submodule is none."""
        entries = (each.partition("\t") for each in self.git.fields("ls-tree", "-r", "-z", commit))
        return {path: about.split()[2] for about, _, path in entries if " blob " in about}

    def tracked(self, names: Iterable[str]) -> list[str]:
        """The checkout's tracked files that have one of these names, in any folder."""
        patterns = (f":(glob)**/{name}" for name in names)
        return self.git.fields("ls-files", "-z", "--recurse-submodules", "--", *patterns)

    def has_path(self, commit: str, path: str) -> bool:
        return bool(self.git("ls-tree", commit, "--", f":(literal){path}"))

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        name, email = self.identity
        git = self.git.using(
            f"user.name={name}", f"user.email={email}", "i18n.commitEncoding=UTF-8"
        )
        options = [word for parent in parents for word in ("-p", parent)]
        return git.text("commit-tree", *options, tree, stdin=message.encode())

    def undoing(self, commit: str, changes: Iterable[Change]) -> str:
        """The commit's tree with these changes taken back."""
        entries = [f"{change.old_mode} {change.old_blob}\t{change.path}" for change in changes]
        with scratch_index(self.git) as (git, _):
            git("read-tree", commit)
            git("update-index", "-z", "--index-info", stdin=nul_joined(entries))
            return git.text("write-tree", "--missing-ok")

    @contextlib.contextmanager
    def objects_only(self, branches: Mapping[str, str]) -> Iterator[Git]:
        """Git over these commits alone, where no setting or attribute alters a diff or a merge."""
        files = {f"refs/heads/{name}": commit for name, commit in branches.items()}
        with tempfile.TemporaryDirectory() as folder:
            files["config"] = "[core]\nbare = true\nquotePath = false\n"
            write_git_folder(Path(folder), next(iter(branches.values())), files)
            objects = str(self.common_folder / "objects")
            yield self.git.apart(Path(folder), GIT_DIR=folder, GIT_OBJECT_DIRECTORY=objects)


def git_in(cwd: Path, env: Mapping[str, str]) -> Git:
    kept = {n: env[n] for n in env if n in GIT_VARIABLES or n.startswith(SETTING_VARIABLES)}
    return Git(locate(GIT, env.get("PATH")), cwd, kept, _DURABLE).without_hooks()


def holds_home(git: Git) -> bool:
    """As a repository of dotfiles does. What it does not track is private, and no work of its."""
    return Path(home_folder(git.env)).resolve().is_relative_to(git.cwd)


@contextlib.contextmanager
def scratch_index(git: Git) -> Iterator[tuple[Git, Path]]:
    """Git with an index of its own, so that the user's stays as it is."""
    with tempfile.TemporaryDirectory() as folder:
        index = os.path.join(folder, "index")
        yield git.using("core.splitIndex=false", GIT_INDEX_FILE=index), Path(index)
