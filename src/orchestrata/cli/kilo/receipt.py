"""A record of what `kilo install` wrote, by which it tells its own work from the user's."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from orchestrata.config.private_files import write_private

Outcome = Literal["written", "unchanged", "removed", "restored", "kept"]


class Change(Struct, frozen=True):
    """A file that is `kept` is the user's: they wrote it, or have edited ours."""

    path: str
    outcome: Outcome


class Registration(Struct, frozen=True):
    """One entry of ours in Kilo's settings. It came in when the text `old` became `new`."""

    section: str
    name: str
    value: dict[str, Any]
    old: str = ""
    new: str = ""
    section_was: Literal["missing", "text", "object"] = "object"


class Receipt(Struct):
    """`files` has a digest of each file that is ours alone, and `folders` those that we made."""

    settings_file: str | None = None
    made_settings_file: bool = False
    registrations: list[Registration] = []
    files: dict[str, str] = {}
    folders: list[str] = []
    started_freeauto: bool = False

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        """With no receipt, whatever differs from what we would write counts as the user's."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return cls()

    def save(self, path: Path) -> None:
        if self == Receipt():
            path.unlink(missing_ok=True)
        else:
            write_private(path, msgspec.json.encode(self))

    def put(self, path: Path, content: bytes | Path) -> Change:
        """A `Path` makes a link to it."""
        found, wanted = _digest_at(path), _digest(content)
        if found not in (None, wanted, self.files.get(str(path))):
            return Change(str(path), "kept")
        if found != wanted:
            self.make_folder(path.parent)
            if isinstance(content, Path):
                path.unlink(missing_ok=True)
                path.symlink_to(content)
            else:
                replace_file(path, content)
        self.files[str(path)] = wanted
        return Change(str(path), "unchanged" if found == wanted else "written")

    def remove(self, path: Path) -> Change:
        is_ours = _digest_at(path) in (None, self.files[str(path)])
        if is_ours:
            path.unlink(missing_ok=True)
        del self.files[str(path)]
        return Change(str(path), "removed" if is_ours else "kept")

    def make_folder(self, folder: Path) -> None:
        for each in reversed([folder, *folder.parents]):
            if not each.exists():
                each.mkdir()
                self.folders.append(str(each))

    def remove_empty_folders(self) -> None:
        while self.folders:
            with contextlib.suppress(OSError):
                os.rmdir(self.folders.pop())


def replace_file(path: Path, data: bytes) -> None:
    """Replace a file atomically. It follows a link, and keeps the file's permissions."""
    target = path.resolve()
    mode = target.stat().st_mode if target.exists() else 0o600
    write_private(draft := target.with_name(f".{target.name}.orchestrata"), data)
    draft.chmod(mode)
    draft.replace(target)


def _digest_at(path: Path) -> str | None:
    if path.is_symlink():
        return _digest(path.readlink())
    return _digest(path.read_bytes()) if path.exists() else None


def _digest(content: bytes | Path) -> str:
    return f"-> {content}" if isinstance(content, Path) else hashlib.sha256(content).hexdigest()
