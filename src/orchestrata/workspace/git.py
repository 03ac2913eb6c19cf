"""Running git on the host. Calls block, so the kernel makes them off the event loop."""

import io
import os
import subprocess
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from orchestrata.config.system import version_of
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import UMASK_VARIABLE

# Whatever the repository's settings say, our commands start no hook, monitor or maintenance,
# change no submodule and fetch nothing.
INERT = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"),
    "submodule.recurse=false",
)
_HOOKS_IN_SETTINGS = (2, 54)
_ALWAYS = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
}
NO_USER_CONFIG = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}


class GitError(OrchestrataError):
    def __init__(self, command: str, stderr: str) -> None:
        super().__init__(f"git {command} failed: {stderr}")
        self.stderr = stderr


class Git(Struct, frozen=True):
    program: str
    cwd: Path
    env: Mapping[str, str]
    settings: tuple[str, ...] = ()

    def __call__(
        self, *arguments: str, stdin: bytes | BinaryIO = b"", ok: tuple[int, ...] = (0,)
    ) -> bytes:
        options = [word for setting in (*INERT, *self.settings) for word in ("-c", setting)]
        done = subprocess.run(
            [self.program, "-C", self.cwd, *options, *arguments],
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            capture_output=True,
            env={**self.env, **_ALWAYS},
            start_new_session=True,
            umask=int(self.env.get(UMASK_VARIABLE, "-1"), 8),
        )
        if done.returncode not in ok:
            raise GitError(arguments[0], done.stderr.decode(errors="replace").strip())
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*arguments, stdin=stdin)).removesuffix("\n")

    def fields(self, *arguments: str, ok: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self(*arguments, ok=ok)).split("\0")[:-1]

    def blob_sizes(self, names: Iterable[str]) -> dict[str, int]:
        """Of those that are blobs, and are here."""
        lines = self.text("cat-file", "--batch-check", stdin=_lines(names)).splitlines()
        return {n: int(size) for n, _, size in (line.split() for line in lines if " blob " in line)}

    def blobs(self, names: Collection[str]) -> dict[str, bytes]:
        if not names:
            return {}
        output = io.BytesIO(self("cat-file", "--batch=%(objectsize)", stdin=_lines(names)))
        return {name: output.read(int(output.readline()) + 1)[:-1] for name in names}

    def using(self, *settings: str, **env: str) -> "Git":
        return Git(self.program, self.cwd, {**self.env, **env}, (*self.settings, *settings))

    def without_hooks(self) -> "Git":
        """Hooks that the settings define run wherever `core.hooksPath` leads."""
        if version_of(self.program) < _HOOKS_IN_SETTINGS:
            return self
        query = ("--name-only", "--get-regexp", r"^hook\..+\.event$")
        keys = self.fields("config", "-z", *query, ok=(0, 1, 128))
        return self.using(*(f"{key.removesuffix('event')}enabled=false" for key in keys))

    def apart(self, cwd: Path, **env: str) -> "Git":
        """Git with none of the user's settings or variables."""
        return Git(self.program, cwd, {**NO_USER_CONFIG, **env})


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def nul_joined(names: list[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def quoted(value: str | Path) -> str:
    """As git reads a value in a configuration file, or an entry of a list of alternates."""
    escaped = str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def write_git_folder(folder: Path, commit: str, files: Mapping[str, str]) -> None:
    """A new git directory, without the cost of `git init`. `config` is added to ours."""
    config = f"[core]\nrepositoryformatversion = {int(len(commit) > 40)}\n"
    if len(commit) > 40:
        config += "[extensions]\nobjectformat = sha256\n"
    contents = {"HEAD": "ref: refs/heads/none\n", **files}
    contents["config"] = config + files.get("config", "")
    for name in {"objects", "refs", *map(os.path.dirname, contents)}:
        os.makedirs(folder / name, exist_ok=True)
    for name, text in contents.items():
        (folder / name).write_bytes(os.fsencode(text))
