"""Reading and replacing files that a person may be saving at the same moment."""

import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from orchestrata.domain.errors import UsageError

_LARGEST = 4 << 20
_ASIDE = ".moving"


def unfollowed(path: str | Path, flags: int) -> int:
    """An opener. A link in a repository could lead to any of the user's files."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def read(path: Path) -> tuple[bytes, float]:
    """The bytes, and when they were saved."""
    status = path.lstat()
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is not a plain file.", "Put the file itself there.")
    if status.st_size > _LARGEST:
        raise UsageError(f"{path} is larger than {_LARGEST >> 20} MiB.", "Shorten it.")
    with open(path, "rb", buffering=0, opener=unfollowed) as file:
        return file.readall(), status.st_mtime


def names_in(folder: Path) -> list[str]:
    """A file that a crash left aside is put back first."""
    names = set(os.listdir(folder))
    for aside in [name for name in names if name.startswith(".") and name.endswith(_ASIDE)]:
        if (name := aside[1:].removesuffix(_ASIDE)) not in names:
            _put(folder / aside, folder / name)
            names.add(name)
        (folder / aside).unlink()
    return sorted(names)


def rewrite(path: Path, change: Callable[[bytes], bytes]) -> None:
    """Renaming over the file would lose a save made since it was read.

    So the file is taken aside and compared, and its name is only filled if it is still free.
    """
    draft, aside = (path.with_name(f".{path.name}{end}") for end in (".draft", _ASIDE))
    for _ in range(5):
        before, _saved = read(path)
        after = change(before)
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(after)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(path, draft)
            # Where there are no hard links, this fails while the file is still in its place.
            os.link(draft, aside)
            path.replace(aside)
            unchanged = aside.read_bytes() == before
            placed = _put(draft if unchanged else aside, path)
            aside.unlink()
        finally:
            draft.unlink(missing_ok=True)
        if unchanged and placed:
            return
    raise UsageError(f"{path} keeps changing, so it was left as it is.")


def _put(source: Path, path: Path) -> bool:
    try:
        os.link(source, path)
    except FileExistsError:
        return False
    return True
