"""What `setup` left behind, kept under the inputs that it came from."""

import os
import posixpath
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.config.globs import anywhere
from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import Blocked
from orchestrata.kernel.environment.setup_inputs import Inputs, Usage, plain_size
from orchestrata.ledger.stamps import named_by_us, new_id
from orchestrata.sandbox.profile import Mount
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.git import nul_joined
from orchestrata.workspace.repository import Repository

_INSTALLS = anywhere("node_modules .venv venv .tox .nox .eggs *.egg-info .yarn .pnpm-store .bundle")
_LARGEST_COPY = 16 * 2**20
_SHARED_IN_HOME = (".cache", ".config", ".local", ".local/share", ".local/state")
_MAX_OUTPUTS = 500
_KEPT, _UNUSED_SECONDS = 8, 24 * 3600


class _Record(Struct, frozen=True):
    """The untracked paths that the commands made: `mounted` are laid over a workspace, and
    `planted` are copied into it, so that what an agent adds to them can be collected.

    `sources` are further inputs, and `edited` the tracked files whose change was dropped.
    """

    mounted: tuple[str, ...]
    planted: tuple[str, ...]
    sources: dict[str, str]
    edited: tuple[str, ...]


class Outputs(Struct, frozen=True):
    folder: Path
    record: _Record

    def installs(self, inputs: Inputs, tree: Path) -> list[tuple[Path, Path]]:
        """The installs to reuse. If a manifest has changed, none: it may have dropped a package."""
        names = self.record.mounted if self.folder.name.startswith(inputs.key) else ()
        return self._places(filter(_INSTALLS.fullmatch, names), tree)

    def layers(self, checkout: Path, home: Path) -> list[Mount]:
        own = self.folder / "home"
        places = self._places(self.record.mounted, checkout)
        places += [(own / name, home / name) for name in _made_in_home(own, "")]
        return [Mount(source, target, layered=source.is_dir()) for source, target in places]

    def seeds(self, checkout: Path) -> tuple[Mount, ...]:
        return tuple(Mount(*pair) for pair in self._places(self.record.planted, checkout))

    def _places(self, names: Iterable[str], tree: Path) -> list[tuple[Path, Path]]:
        return [(self.folder / "tree" / name, tree / name) for name in names]


class SetupCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, inputs: Inputs) -> Outputs | None:
        for file in self._folder.glob(f"{inputs.key}_*/record.json"):
            record = msgspec.json.decode(file.read_bytes(), type=_Record)
            if record.sources.items() <= inputs.contents.items():
                os.utime(file.parent)
                return Outputs(file.parent, record)
        return None

    def keep(
        self, inputs: Inputs, usage: Usage, repository: Repository, tree: Path, home: Path
    ) -> Outputs:
        mounted, planted = left_behind(repository, tree, inputs.files, "setup")
        names = (*mounted, *planted)
        made = [tree / name for name in names if not (tree / name).is_symlink()]
        record = _Record(
            mounted=mounted,
            planted=planted,
            sources=usage.sources(
                [*made, home], has_built=not all(map(_INSTALLS.fullmatch, names))
            ),
            edited=usage.edited(),
        )
        folder = self._folder / new_id(inputs.key)
        for path, kept in [(home, "home"), *((tree / name, f"tree/{name}") for name in names)]:
            (folder / kept).parent.mkdir(parents=True, exist_ok=True)
            path.rename(folder / kept)
        write_private(folder / "record.json", msgspec.json.encode(record))
        self._evict()
        return Outputs(folder, record)

    def _evict(self) -> None:
        for entry in sorted(named_by_us(self._folder), key=os.path.getmtime)[:-_KEPT]:
            if time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                (entry / "record.json").unlink(missing_ok=True)
                remove_folder(entry)


def left_behind(
    repository: Repository, tree: Path, files: dict[str, str], maker: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The tree's paths beyond these files: those to mount, and those to plant."""
    names = list(_untracked(tree, files))
    if len(names) > _MAX_OUTPUTS:
        raise Blocked(
            f"`{maker}` left {len(names):,} new paths, and the limit is {_MAX_OUTPUTS}.",
            "Have it write into one folder, or make the build a part of the checks.",
        )
    mounted = _to_mount(repository, tree, names)
    return tuple(n for n in names if n in mounted), tuple(n for n in names if n not in mounted)


def _untracked(tree: Path, files: dict[str, str]) -> Iterator[str]:
    """The untracked paths. Of an untracked folder, only the folder is given."""
    folders = {folder for path in files for folder in map(str, Path(path).parents)}
    pending = [""]
    while pending:
        for entry in os.scandir(tree / (parent := pending.pop())):
            name = posixpath.join(parent, entry.name)
            if name in files or entry.name in (".git", "__pycache__"):
                continue
            if name in folders and entry.is_dir(follow_symlinks=False):
                pending.append(name)
            elif name.isprintable() and (entry.is_symlink() or entry.is_dir() or entry.is_file()):
                yield name


def _to_mount(repository: Repository, tree: Path, names: list[str]) -> set[str]:
    """What is costly to copy, and no part of any change. A mount would follow a symlink."""
    bulky = {
        f"{name}/" if (tree / name).is_dir() else name
        for name in names
        if not (tree / name).is_symlink()
        and ((tree / name).is_dir() or plain_size(tree / name) > _LARGEST_COPY)
    }
    others = [name for name in bulky if not _INSTALLS.fullmatch(name)]
    options = ("--no-index", "-z", "--stdin")
    said = repository.git("check-ignore", *options, stdin=nul_joined(others), ok=(0, 1, 128))
    shown = set(others) - set(os.fsdecode(said).split("\0"))
    return {name.removesuffix("/") for name in bulky - shown}


def _made_in_home(home: Path, parent: str) -> Iterator[str]:
    for entry in os.scandir(home / parent):
        name = posixpath.join(parent, entry.name)
        if entry.is_dir(follow_symlinks=False) and not _has_no_content(entry.path):
            yield from _made_in_home(home, name) if name in _SHARED_IN_HOME else [name]


def _has_no_content(folder: str) -> bool:
    """Whether it holds only the empty places where the user's tools were mounted."""
    return all(
        _has_no_content(entry.path)
        if entry.is_dir(follow_symlinks=False)
        else not plain_size(Path(entry))
        for entry in os.scandir(folder)
    )
