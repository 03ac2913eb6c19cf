"""Telling exactly which files of a checkout a sandbox has touched, without reading any.

No program can change a file, its mode, its links or its attributes and keep its `ctime`.
"""

import contextlib
import itertools
import mmap
import os
import stat
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_TICK_SECONDS = 0.02
_BLOCK_BYTES = 4096


class Inventory(NamedTuple):
    """`marks` holds how each path was, and `size` is about what they all take on disk."""

    marks: dict[str, tuple[object, ...]]
    size: int


def take(tree: Path) -> Inventory:
    """Every path but the `.git` folders. The tree itself is the empty path."""
    # A file from the clock's present tick could be changed again, and show the same time.
    now = _next_tick(tree.parent)
    root = str(tree)
    found, size = {"": _folder_marks(root)}, 0
    folders = [root]
    for folder in folders:
        for entry in os.scandir(folder):
            if not entry.is_dir(follow_symlinks=False):
                marks = _file_marks(entry)
                size += marks[1]
                if marks[0] < now:
                    found[entry.path[len(root) :]] = marks
            elif entry.name != ".git":
                found[entry.path[len(root) :]] = _folder_marks(entry.path)
                folders.append(entry.path)
    return Inventory(found, size + _BLOCK_BYTES * len(found))


def scrub(tree: Path, inventory: Inventory, trash: Path) -> bool:
    """Move to `trash` all that is not as it was. Returns False if that is the tree itself."""
    root, numbers = str(tree), itertools.count()
    if _folder_marks(root) != inventory.marks[""]:
        return False
    folders = [root]
    for folder in folders:
        for entry in list(os.scandir(folder)):
            is_folder = entry.is_dir(follow_symlinks=False)
            expected = inventory.marks.get(entry.path[len(root) :])
            if expected != (_folder_marks(entry.path) if is_folder else _file_marks(entry)):
                if is_folder:
                    os.chmod(entry.path, stat.S_IRWXU)
                os.rename(entry.path, trash / str(next(numbers)))
            elif is_folder:
                folders.append(entry.path)
    for folder in reversed(folders):
        os.utime(folder)
        if folder != root:
            # Git makes again any empty one that the next commit needs.
            with contextlib.suppress(OSError):
                os.rmdir(folder)
    return True


def is_reliable(folder: Path) -> bool:
    """Whether this file system notes even a write through a mapping. tmpfs, for one, does not."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"0")
        with mmap.mmap(file.fileno(), 1) as mapped:
            first = mapped[0]
            before = os.fstat(file.fileno()).st_ctime_ns
            time.sleep(_TICK_SECONDS)
            mapped[0] = first + 1
        return os.fstat(file.fileno()).st_ctime_ns != before


def _next_tick(folder: Path) -> int:
    """The file system's own time, once it has moved on. A coarse clock is not waited for."""
    deadline = time.monotonic() + _TICK_SECONDS
    with tempfile.TemporaryFile(dir=folder) as clock:
        first = now = os.fstat(clock.fileno()).st_ctime_ns
        while now == first and time.monotonic() < deadline:
            time.sleep(0.001)
            os.utime(clock.fileno())
            now = os.fstat(clock.fileno()).st_ctime_ns
    return now


def _file_marks(entry: os.DirEntry[str]) -> tuple[int, ...]:
    status = entry.stat(follow_symlinks=False)
    return status.st_ctime_ns, status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode


def _folder_marks(path: str) -> tuple[object, ...]:
    """Not its times, which change with its entries. Those are judged one by one."""
    status = os.lstat(path)
    try:
        extended = [(name, os.getxattr(path, name)) for name in sorted(os.listxattr(path))]
    except OSError as error:
        extended = [(str(error.errno), b"")]
    return "folder", status.st_mode, status.st_gid, extended
