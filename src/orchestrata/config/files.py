"""The names of the settings files, and reading one."""

import functools
import os
import stat
from pathlib import Path

from orchestrata.config.layer import Setting, read_layer
from orchestrata.config.node import Node
from orchestrata.config.settings import Settings
from orchestrata.domain.errors import UsageError

PROJECT_FILE = "orchestrata.yaml"
PROJECT_FOLDER = ".orchestrata"
WORKFLOW_FILE = "WORKFLOW.md"
WORKFLOW_SETTINGS_FILE = "workflow.yaml"
# Beside the user's own file. `models assign` writes it, and so never has to edit theirs.
ASSIGNMENTS_FILE = "roles.yaml"
_LARGEST_FILE = 256 * 1024


def read_file(file: Path, below: Settings) -> list[Setting]:
    """Empty if there is no such file."""
    if not os.path.lexists(file):
        for misnamed in filter(os.path.lexists, _near_misses(file)):
            raise UsageError(f"{misnamed} would not be read.", f"Rename it to {file}.")
        return []
    return read_layer(_parsed(file, _contents(file)), below)


@functools.lru_cache(4)
def _parsed(file: Path, data: bytes) -> Node:
    """Each call of a tool reads the files again."""
    from orchestrata.config.document import parse

    return parse(file, data)


@functools.lru_cache(16)
def _near_misses(file: Path) -> list[Path]:
    """Likely misspellings of its name. Such a file's checks and limits would not apply."""
    stems = [file.stem, file.stem.title()]
    if file.name == PROJECT_FILE:
        stems += [f".{file.stem}", f"{PROJECT_FOLDER}/config", f"{PROJECT_FOLDER}/{file.stem}"]
    return [file.parent / f"{stem}.{end}" for stem in stems for end in ("yaml", "yml", "yaml.txt")]


def _contents(file: Path) -> bytes:
    try:
        status = file.stat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
            return file.read_bytes()
    except OSError as error:
        raise UsageError(
            f"{file} cannot be read: {error.strerror}.", "Make it readable, or remove it."
        ) from None
    raise UsageError(
        f"{file} is not an ordinary file of at most 256 KiB.", "Replace it with a YAML file."
    )
