"""A workflow's trusted settings: one more layer, for the tasks that it starts.

They are in a private file, which a variable in those tasks' environment names.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.config.node import Node
from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import UsageError

OVERLAY_VARIABLE = "ORCHESTRATA_WORKFLOW_SETTINGS"


class Overlay(Struct, frozen=True):
    """`max_turns` caps the attempts, and `slots` lifts a concurrency that the user has not set."""

    workflow: str
    settings: Node
    max_turns: int
    slots: int


def key_of(path: Path | str) -> str:
    """A short digest of the path, for use as a file's name."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def located(workflow: Path) -> Path:
    """A workflow's canonical path. The file itself may be a link."""
    if "\0" in str(workflow):
        raise UsageError("A workflow's path holds a NUL character.", "Remove it.")
    return Path(os.path.realpath(workflow.parent), workflow.name)


def checkout_holding(workflow: Path) -> Path | None:
    return next((each for each in workflow.parents if os.path.lexists(each / ".git")), None)


def overlay_file(state: Path, project_root: str, workflow: Path) -> Path:
    return state / "workflows" / key_of(project_root) / f"{key_of(workflow)}.json"


def served_in(state: Path, project_root: str) -> list[Path]:
    """Each workflow that has been served in the project."""
    files = sorted(overlay_file(state, project_root, Path()).parent.glob("*.json"))
    return [Path(_read(file).workflow) for file in files]


def overlay_in(env: Mapping[str, str]) -> Overlay | None:
    return _read(Path(env[OVERLAY_VARIABLE])) if env.get(OVERLAY_VARIABLE) else None


def _read(file: Path) -> Overlay:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Overlay, dec_hook=lambda _, v: Path(v))
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(
            f"A workflow's settings in {file} cannot be read: {error}.",
            "Serve the workflow again, which restores them.",
        ) from None


def write_overlay(file: Path, overlay: Overlay) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(file, msgspec.json.encode(overlay, enc_hook=str))
