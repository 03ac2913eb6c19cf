"""The text of users' rule files. It is read for every query, so an edit applies at once."""

import os
from collections.abc import Sequence
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.text import decoded

_LARGEST_FILE = 1024**2

Folder = tuple[str, list[tuple[str, str]]]


class BrokenRule(OrchestrataError):
    """`line` is 0 if it is not known."""

    def __init__(self, file: str, line: int, problem: str, cure: str) -> None:
        where = f"{file}, line {line}," if line else file
        super().__init__(f"The rule in {where} {problem}.", cure)


def read_rules(files: Sequence[Path]) -> list[Folder]:
    """Each folder with the name and text of its files. Only files of one folder see each other."""
    folders: dict[str, list[tuple[str, str]]] = {}
    for file in files:
        folders.setdefault(str(file.parent), []).append((str(file), text_of(file)))
    return list(folders.items())


def files_in(suffix: str, *folders: Path) -> list[Path]:
    """The folders' files with this suffix, less hidden ones. Raises for a misplaced one."""
    for folder in folders:
        for stray in _strays(suffix, folder):
            raise UsageError(
                f"{stray} would not be read.",
                f"Put it directly in {folder}, with a name that ends in {suffix}. "
                "To leave it out, start its name with a dot.",
            )
    return [
        folder / name
        for folder in folders
        for name in sorted(_names(folder))
        if name.endswith(suffix)
    ]


def _strays(suffix: str, folder: Path) -> list[Path]:
    """Files that look like rules, and whose refusals would be passed over in silence."""
    own = _names(folder)
    near = [
        folder.parent,
        *map(folder.with_name, ("policies", "rules")),
        *(folder / n for n in own),
    ]
    endings = (suffix, f"{suffix}.txt", *((".pro", ".prolog") if suffix == ".pl" else ()))
    found = [(folder, name) for name in own if not name.endswith(suffix)]
    found += [(place, name) for place in near for name in _names(place)]
    return [place / name for place, name in found if name.lower().endswith(endings)]


def _names(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(
            f"The rules in {folder} cannot be read: {error.strerror}.", "Make the folder readable."
        ) from None


def text_of(file: Path) -> str:
    try:
        if file.stat().st_size <= _LARGEST_FILE and file.is_file():
            return decoded(file.read_bytes())
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
        raise BrokenRule(str(file), 0, problem, "Make it readable, or remove it.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BrokenRule(str(file), line, "is not UTF-8", "Save the file as UTF-8.") from None
    raise BrokenRule(
        str(file), 0, "is not an ordinary file of at most 1 MiB", "Replace it or remove it."
    )
