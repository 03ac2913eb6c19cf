"""Files that a tree holds only while a sandbox uses it. One that an agent changes is its own.

They are listed beside the tree before they are written, so that a crash leaves none in a change.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec


@contextlib.contextmanager
def planted(tree: Path, seeds: Mapping[Path, Path | None]) -> Iterator[None]:
    """Each place in the tree gets a copy of its seed, or with none an empty file, if it is free."""
    uproot(tree)
    files = {
        place: source
        for root, seed in seeds.items()
        for place, source in _files(root, seed)
        if _is_direct(place) and not os.path.lexists(place)
    }
    if files:
        listed = {os.fsencode(place): _digest(source) for place, source in files.items()}
        _record(tree).write_bytes(msgspec.msgpack.encode(listed))
    try:
        for place, source in files.items():
            with contextlib.suppress(NotADirectoryError, FileExistsError):
                place.parent.mkdir(parents=True, exist_ok=True)
                if source:
                    shutil.copy2(source, place, follow_symlinks=False)
                else:
                    place.touch()
        yield
    finally:
        uproot(tree)


def uproot(tree: Path) -> None:
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        for name, digest in msgspec.msgpack.decode(_record(tree).read_bytes()).items():
            with contextlib.suppress(OSError):
                if _is_direct(place := Path(os.fsdecode(name))) and _digest(place) == digest:
                    place.unlink()
        _record(tree).unlink()


def _files(place: Path, seed: Path | None) -> Iterator[tuple[Path, Path | None]]:
    if seed is None or seed.is_symlink() or seed.is_file():
        yield place, seed
    elif seed.is_dir():
        for entry in seed.iterdir():
            yield from _files(place / entry.name, entry)


def _digest(path: Path | None) -> bytes:
    if path is None:
        return hashlib.sha256().digest()
    if path.is_symlink():
        return b"link " + os.fsencode(os.readlink(path))
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_direct(place: Path) -> bool:
    return os.path.realpath(place.parent) == str(place.parent)


def _record(tree: Path) -> Path:
    return tree.with_name("planted")
