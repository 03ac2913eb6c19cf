"""What the result of `setup` depends on: some of it known before it runs, and the rest after."""

import contextlib
import filecmp
import functools
import hashlib
import os
import posixpath
import re
import time
from collections.abc import Mapping
from pathlib import Path
from stat import S_ISREG

from orchestrata.config.globs import anywhere

_MANIFESTS = anywhere(
    "pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in requirements Pipfile"
    " constraints*.txt *.lock *-lock.json *-lock.y*ml *.lockb uv.toml .python-version package.json"
    " npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc* .nvmrc .pnpmfile.cjs patches"
    " Cargo.toml .cargo rust-toolchain* go.mod go.sum go.work pom.xml .mvn *.gradle *.gradle.kts"
    " gradle.properties gradle/libs.versions.toml Gemfile *.gemspec composer.json .tool-versions"
)
_RECIPES = {"make": ("Makefile", "GNUmakefile", "makefile"), "just": ("justfile",)}
# Installers copy these along with the code, and nothing imports them.
_DOCUMENTS = re.compile(
    r"(?i)((readme|licen[cs]e|copying|notice|authors|change(s|log)|history)([-_]\w+)?"
    r"(\.(md|rst|txt))?|\.(git|npm)ignore)$"
)
_INSTALLER = re.compile(
    r"\b(pip3?|uv (sync|pip|venv)|venv|poetry|pdm|pipenv|npm|pnpm|yarn)\b(?! run)"
)
_SMALLEST_COPY = 8
_LONG_AGO_NS = 10**9
# Git would read every file to see whether it has changed, as a version from `git describe` needs.
QUIET_GIT = {
    "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_1": "core.trustCtime",
    "GIT_CONFIG_VALUE_1": "false",
    "GIT_CONFIG_KEY_0": "core.checkStat",
    "GIT_CONFIG_VALUE_0": "minimal",
}


class Inputs:
    """The commands, the tools, the manifests, and any file that a command names."""

    def __init__(
        self,
        commands: tuple[str, ...],
        checkout: Path,
        env: Mapping[str, str],
        files: dict[str, str],
    ) -> None:
        self.checkout, self.env, self.files = checkout, env, files
        words = {
            posixpath.normpath(w) for w in re.findall(r"[^\s'\";&|()=<>]+", " ".join(commands))
        }
        words |= {name for word in words for name in _RECIPES.get(word, ())}
        read = {p: blob for p, blob in files.items() if p in words or _MANIFESTS.fullmatch(p)}
        self.only_installs = all(map(_INSTALLER.search, commands))
        self.key = hashlib.sha256(ascii((commands, checkout, env, read)).encode()).hexdigest()[:32]

    @functools.cached_property
    def contents(self) -> dict[str, str]:
        """Each file with its blob, and each folder, which ends in a slash, with what it lists."""
        listed: dict[str, set[str]] = {}
        for path in self.files:
            while path:
                path, _, name = path.rpartition("/")
                listed.setdefault(f"{path}/", set()).add(name)
        return self.files | {
            folder: hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()
            for folder, names in listed.items()
        }


class Usage:
    """Which of a new checkout's files are read or written from now on, by their times."""

    def __init__(self, tree: Path, inputs: Inputs) -> None:
        self._tree = tree
        self._inputs = inputs
        self._files = inputs.files
        self._written = {path: stat.st_mtime_ns for path, stat in self._stats().items()}
        for path, written in self._written.items():
            os.utime(tree / path, ns=(_LONG_AGO_NS, written))
        # Git also reads the files that are no older than its index.
        os.utime(index := tree / ".git/index", ns=(_LONG_AGO_NS, time.time_ns() + 2 * 10**9))
        index.read_bytes()
        self._sees_reads = index.stat().st_atime_ns != _LONG_AGO_NS

    def edited(self) -> tuple[str, ...]:
        now = self._stats()
        return tuple(
            p for p, at in self._written.items() if p not in now or now[p].st_mtime_ns != at
        )

    def sources(self, outputs: list[Path], *, has_built: bool) -> dict[str, str]:
        """The files that the outputs came from. Checks must never get those of another version.

        An installer runs some of a Python project's code, but only a build or a copy keeps it.
        """
        read = [path for path, stat in self._stats().items() if stat.st_atime_ns != _LONG_AGO_NS]
        if has_built and not self._sees_reads:
            read = list(self._files)
        keeps_python = has_built or not self._inputs.only_installs
        kept = [path for path in read if keeps_python or not path.endswith(".py")]
        kept = [path for path in kept if not _DOCUMENTS.match(Path(path).name)]
        kept += _copied(self._tree, outputs, self._files)
        # A build that takes every file of a folder would take a new one too.
        kept += {f"{posixpath.dirname(p)}/" for p in kept if not _MANIFESTS.fullmatch(p)}
        return {name: self._inputs.contents[name] for name in kept}

    def _stats(self) -> dict[str, os.stat_result]:
        stats = {}
        for path in self._files:
            with contextlib.suppress(OSError):
                if S_ISREG((stat := os.lstat(self._tree / path)).st_mode):
                    stats[path] = stat
        return stats


def _copied(tree: Path, outputs: list[Path], files: dict[str, str]) -> dict[str, str]:
    """The files that `setup` copied, as `pip install .` does. Checks would run a stale copy."""
    originals: dict[tuple[str, int], list[str]] = {}
    for path in files:
        if (size := plain_size(tree / path)) >= _SMALLEST_COPY and not _DOCUMENTS.match(
            Path(path).name
        ):
            originals.setdefault((Path(path).name, size), []).append(path)
    known = {name for name, _ in originals}
    candidates = (
        Path(folder, name)
        for output in outputs
        for folder, _, names in os.walk(output)
        for name in known.intersection(names)
    )
    return {
        path: files[path]
        for copy in candidates
        for path in originals.get((copy.name, plain_size(copy)), ())
        if filecmp.cmp(copy, tree / path, shallow=False)
    }


def plain_size(path: Path) -> int:
    return path.stat().st_size if os.path.isfile(path) and not path.is_symlink() else 0
