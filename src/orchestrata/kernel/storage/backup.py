"""A backup with all that a restore needs. It only reads, so the daemon can go on working."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from orchestrata.config.files import ASSIGNMENTS_FILE
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import config_folder, state_folder
from orchestrata.domain.records import Task
from orchestrata.domain.storage import BackedUp
from orchestrata.kernel.storage import commits
from orchestrata.ledger import backups
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.soundness import format_of, is_unused, read_only

# Logins are left out: a token that has been rotated since would be of no use.
_STATE = (
    *("sanitiser.key", "totp.json", "tokens.json", "api.token", "listeners.json", "fleet.id"),
    *("freeauto.json", "freeauto.token", "catalogue.json", "fillings", "workflows", "archives"),
)
_CONFIG = ("config.yaml", ASSIGNMENTS_FILE, "policy")
_OF_GIT_AT_WORK = re.compile(r"/objects/pack/tmp_\w+$|\.lock$")
_OPEN = """
    WITH RECURSIVE open(id) AS (
        SELECT id FROM tasks WHERE parent_id IS NULL AND status NOT IN ('landed', 'rejected')
        UNION ALL SELECT tasks.id FROM tasks JOIN open ON parent_id = open.id
    ) SELECT record FROM open JOIN tasks USING (id)
"""


def back_up(env: Mapping[str, str], destination: Path | None) -> BackedUp:
    """`destination` is a new file, or a folder."""
    state = Path(state_folder(env))
    if is_unused(ledger := state / backups.LEDGER):
        raise OrchestrataError(f"There is no ledger in {state} yet, so nothing to back up.")
    format_of(ledger, max(MIGRATIONS))
    target, problems = _target(ledger, destination), list[str]()
    # A brief is written before its task, and deleted after that is closed.
    earlier = dict(_briefs(state))

    def more(copy: Path) -> backups.Members:
        with read_only(copy) as database:
            tasks = [msgspec.json.decode(row[0], type=Task) for row in database.execute(_OPEN)]
        briefs = earlier | dict(_briefs(state))
        return {
            **{f"briefs/{task.id}.json": briefs[task.id] for task in tasks if task.id in briefs},
            **dict(_files("state", state, _STATE)),
            **dict(_files("config", Path(config_folder(env)), _CONFIG)),
            **commits.packed(tasks, env, copy.parent, problems),
        }

    manifest = backups.write(ledger, target, more)
    return BackedUp(str(target), target.stat().st_size, manifest.tasks, tuple(problems))


def _target(ledger: Path, destination: Path | None) -> Path:
    usual = backups.dated(ledger, "orchestrata-")
    if destination and not destination.is_dir():
        if os.path.lexists(destination):
            raise UsageError(f"{destination} exists already.", "Name a new file, or a folder.")
        if not destination.parent.is_dir():
            raise UsageError(f"There is no folder {destination.parent}.", "Make it first.")
        return destination
    target = (destination or usual.parent) / usual.name
    while target.exists():
        target = target.with_name(target.name.replace(backups.SUFFIX, f"+{backups.SUFFIX}"))
    return target


def _briefs(state: Path) -> Iterator[tuple[str, bytes]]:
    for file in state.glob("briefs/tsk_*.json"):
        with contextlib.suppress(FileNotFoundError):
            yield file.stem, file.read_bytes()


def _files(kind: str, root: Path, names: Iterable[str]) -> Iterator[tuple[str, Path | bytes]]:
    """An archive's refs are read before its packs are listed, so none names what is missing."""
    for name in names:
        for file in (root / name, *_below(root / name)):
            if file.is_file() and "objects" not in (inner := file.relative_to(root)).parts:
                with contextlib.suppress(FileNotFoundError):
                    yield f"{kind}/{inner}", file.read_bytes()
        for file in _below(root / name):
            if file.is_file() and "objects" in (inner := file.relative_to(root)).parts:
                yield f"{kind}/{inner}", file


def _below(top: Path) -> list[Path]:
    """Git may be at work there: its drafts and locks are left out, and a folder may go."""
    files = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    return sorted(file for file in files if not _OF_GIT_AT_WORK.search(str(file)))
