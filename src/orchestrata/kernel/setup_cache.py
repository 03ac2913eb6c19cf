"""What `setup` left behind, kept under the inputs that it came from."""

import filecmp
import hashlib
import os
import posixpath
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.domain.errors import Blocked
from orchestrata.kernel.globs import anywhere
from orchestrata.kernel.stamps import new_id
from orchestrata.sandbox.profile import Mount
from orchestrata.workspace.checkout import remove_folder

_MANIFESTS = anywhere(
    "pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in requirements Pipfile"
    " constraints*.txt *.lock *-lock.json *-lock.y*ml *.lockb uv.toml .python-version package.json"
    " npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc* .nvmrc .pnpmfile.cjs patches"
    " Cargo.toml .cargo rust-toolchain* go.mod go.sum go.work pom.xml .mvn *.gradle *.gradle.kts"
    " gradle.properties gradle/libs.versions.toml Gemfile *.gemspec composer.json .tool-versions"
)
_RECIPES = {"make": ("Makefile", "GNUmakefile", "makefile"), "just": ("justfile",)}
# Installers copy these along with the code, and nothing imports them.
_PAPERS = re.compile(r"(?i)readme|licen[cs]e|copying|notice|authors|change|history")
_SMALLEST_COPY = 8
_SHARED_IN_HOME = (".cache", ".config", ".local", ".local/share", ".local/state")
_MOST_OUTPUTS = 500
_KEPT, _UNUSED_SECONDS = 8, 24 * 3600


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
        self.key = hashlib.sha256(ascii((commands, checkout, env, read)).encode()).hexdigest()[:32]


class _Record(Struct, frozen=True):
    """`copied` holds the project's files that ended up in the outputs. They are inputs too."""

    names: tuple[str, ...]
    copied: dict[str, str]


class Outputs(Struct, frozen=True):
    """`names` are the untracked paths that the commands made in the project."""

    folder: Path
    names: tuple[str, ...]

    def places(self, tree: Path) -> list[tuple[Path, Path]]:
        return [(self.folder / "tree" / name, tree / name) for name in self.names]

    def layers(self, checkout: Path, home: Path) -> list[Mount]:
        own = self.folder / "home"
        places = [*self.places(checkout), *((own / n, home / n) for n in _made_in_home(own, ""))]
        return [Mount(source, target, layered=source.is_dir()) for source, target in places]


class SetupCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, inputs: Inputs) -> Outputs | None:
        for file in self._folder.glob(f"{inputs.key}_*/record.json"):
            record = msgspec.json.decode(file.read_bytes(), type=_Record)
            if record.copied.items() <= inputs.files.items():
                os.utime(file.parent)
                return Outputs(file.parent, record.names)
        return None

    def keep(self, inputs: Inputs, tree: Path, home: Path) -> Outputs:
        names = tuple(_untracked(tree, inputs.files))
        if len(names) > _MOST_OUTPUTS:
            raise Blocked(
                f"`setup` left {len(names):,} new paths, and the limit is {_MOST_OUTPUTS}.",
                "Have it write into one folder, or make the build a part of the checks.",
            )
        record = _Record(
            names, _copied(tree, [*(tree / name for name in names), home], inputs.files)
        )
        outputs = Outputs(self._folder / new_id(inputs.key), names)
        for kept, made in [(outputs.folder / "home", home), *outputs.places(tree)]:
            kept.parent.mkdir(parents=True, exist_ok=True)
            made.rename(kept)
        (draft := outputs.folder / "record.draft").write_bytes(msgspec.json.encode(record))
        draft.rename(outputs.folder / "record.json")
        self._evict()
        return outputs

    def _evict(self) -> None:
        for entry in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            if time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                (entry / "record.json").unlink(missing_ok=True)
                remove_folder(entry)


def _untracked(tree: Path, files: dict[str, str]) -> Iterator[str]:
    """The outermost ones. A symlink is never among them: mounting it would follow it."""
    folders = {folder for path in files for folder in map(str, Path(path).parents)}
    pending = [""]
    while pending:
        for entry in os.scandir(tree / (parent := pending.pop())):
            name = posixpath.join(parent, entry.name)
            if entry.is_symlink() or name in files or entry.name in (".git", "__pycache__"):
                continue
            if name in folders and entry.is_dir():
                pending.append(name)
            elif name.isprintable() and (entry.is_dir() or entry.is_file()):
                yield name


def _copied(tree: Path, outputs: list[Path], files: dict[str, str]) -> dict[str, str]:
    """A copy, as `pip install .` makes, would have checks run the base's code for the agent's."""
    originals: dict[tuple[str, int], list[str]] = {}
    for path in files:
        if (size := _size(tree / path)) >= _SMALLEST_COPY and not _PAPERS.match(Path(path).name):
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
        for path in originals.get((copy.name, _size(copy)), ())
        if filecmp.cmp(copy, tree / path, shallow=False)
    }


def _size(path: Path) -> int:
    return path.stat().st_size if os.path.isfile(path) and not path.is_symlink() else 0


def _made_in_home(home: Path, parent: str) -> Iterator[str]:
    for entry in os.scandir(home / parent):
        name = posixpath.join(parent, entry.name)
        if entry.is_dir(follow_symlinks=False) and not _is_hollow(entry.path):
            yield from _made_in_home(home, name) if name in _SHARED_IN_HOME else [name]


def _is_hollow(folder: str) -> bool:
    """Whether it holds only the empty places where the user's tools were mounted."""
    return all(
        _is_hollow(entry.path) if entry.is_dir(follow_symlinks=False) else not _size(Path(entry))
        for entry in os.scandir(folder)
    )
