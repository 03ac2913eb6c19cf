"""Putting another ledger in place: a backup's, or what can be read of a damaged one.

The new one is finished in a scratch folder first, and what it replaces is kept. The caller holds
the daemon's lock.
"""

import asyncio
import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from orchestrata.domain.audit import AuditEntry
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import Env, config_folder, state_folder
from orchestrata.domain.records import ACTIVE, OPEN
from orchestrata.domain.storage import Restored
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.permissions.policies import local_user
from orchestrata.kernel.storage import commits
from orchestrata.ledger import backups, numbers, soundness
from orchestrata.ledger.backups import AUDIT_HEAD, AUDIT_KEY, LEDGER, Manifest
from orchestrata.ledger.ledger import Ledger
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.opening import open_migrated
from orchestrata.ledger.salvage import salvage
from orchestrata.ledger.soundness import Damaged, Gone, format_of, log_of, read_only
from orchestrata.ledger.stamps import now, stamp_of
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.clone import is_unsaved

_WAS_AT_WORK = (
    "It was at work when the backup was made, and may have gone on since."
    " `orchestrata resume` goes on from what is saved."
)
_WENT_ON = "Its workspace has newer work than the backup. `orchestrata resume` goes on from that."
_WAS_CLOSED = (
    "It was landed or rejected after the backup was made, so its text is gone."
    " `orchestrata reject` closes it again, and undoes nothing."
)
_EVENTS_A_SECOND = 1_000


def restore(env: Env, backup: Path) -> Restored:
    state, problems = Path(state_folder(env)), list[str]()
    with backups.scratch_in(backups.folder_of(state / LEDGER)) as staged:
        manifest = _unpack(backup, staged)
        result = _install(state, staged, "restore", backup, manifest, is_stale=True)
        _add_missing(staged / "state", state)
        _add_missing(staged / "config", Path(config_folder(env)))
        commits.put_back(staged, env, problems)
    return replace(result, problems=tuple(problems))


def repair(env: Env) -> Restored:
    """A sound ledger is left as it is."""
    ledger = (state := Path(state_folder(env))) / LEDGER
    if soundness.is_unused(ledger):
        return Restored(False, 0)
    with contextlib.suppress(Damaged, Gone):
        format_of(ledger, max(MIGRATIONS), thorough=True)
        with read_only(ledger) as database:
            return Restored(False, database.execute("SELECT count(*) FROM tasks").fetchone()[0])
    with backups.scratch_in(backups.folder_of(ledger)) as staged:
        (damaged := staged / "damaged").mkdir()
        _copy([ledger, log_of(ledger)], damaged)
        backup, manifest = _newest_backup(ledger, older := staged / "older")
        with contextlib.closing(open_migrated(staged / LEDGER)) as new:
            incomplete = salvage(damaged / LEDGER, backup and older / LEDGER, new)
        _copy([older / AUDIT_KEY, state / AUDIT_KEY], staged)
        if not incomplete:
            backup, manifest = None, None
        if "audit" not in incomplete:
            _copy([state / AUDIT_HEAD], staged)
        result = _install(state, staged, "repair", backup, manifest, "tasks" in incomplete)
    return replace(result, incomplete=tuple(incomplete))


def _unpack(backup: Path, folder: Path) -> Manifest:
    manifest = backups.unpack(backup, folder)
    if manifest.format > max(MIGRATIONS):
        raise UsageError(f"{backup} was made by a newer Orchestrata.", "Upgrade Orchestrata.")
    return manifest


def _newest_backup(ledger: Path, folder: Path) -> tuple[Path | None, Manifest | None]:
    for backup in backups.automatic(ledger, backups.DAILY, backups.MIGRATING, "orchestrata-"):
        try:
            return backup, _unpack(backup, folder)
        except UsageError:
            shutil.rmtree(folder, ignore_errors=True)
    return None, None


def _install(
    state: Path,
    staged: Path,
    action: str,
    backup: Path | None,
    manifest: Manifest | None,
    is_stale: bool,
) -> Restored:
    """If the tasks are `stale`, those that would go on by themselves wait for a person."""
    with contextlib.closing(open_migrated(staged / LEDGER)) as database:
        database.execute("UPDATE identity SET epoch = lower(hex(randomblob(6)))")
        (last,) = database.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()
    _skip_numbers(state, staged, last, manifest)
    _copy([state / numbers.FILE], staged)
    made = stamp_of(manifest.made) if manifest else None
    entry = AuditEntry(ts=now(), kind="storage", action=action, outcome="done", user=local_user())
    entry = replace(entry, detail=f"with the backup of {made}" if made else "with no backup")
    briefs = {file.stem for root in (state, staged) for file in root.glob("briefs/*.json")}
    blocked = asyncio.run(_settle(state, staged, entry, briefs, is_stale))
    replaced = _set_aside(state)
    (state / "briefs").mkdir(mode=0o700, exist_ok=True)
    for file in (*staged.glob("briefs/*"), *map(staged.joinpath, (AUDIT_KEY, AUDIT_HEAD, LEDGER))):
        file.replace(state / file.relative_to(staged))
    # A later repair must not fall back on a backup of the ledger that this one replaced.
    tasks = backups.write(state / LEDGER, backups.dated(state / LEDGER, backups.DAILY)).tasks
    format_of(state / LEDGER, max(MIGRATIONS))
    return Restored(True, tasks, str(backup) if backup else None, made, replaced, blocked=blocked)


def _skip_numbers(state: Path, staged: Path, last: int, manifest: Manifest | None) -> None:
    """Keep event numbers unique. On a new machine, it estimates how many were used since."""
    floor = numbers.Numbers(state / LEDGER)
    keys = {file.read_bytes() for root in (state, staged) for file in root.glob(AUDIT_KEY)}
    if manifest and not (floor.is_known and len(keys) == 1):
        last += int(max(time.time() - manifest.made, 1) * _EVENTS_A_SECOND)
    floor.skip_used(last)


async def _settle(
    state: Path, staged: Path, entry: AuditEntry, briefs: set[str], is_stale: bool
) -> tuple[str, ...]:
    ledger, blocked = Ledger(staged / LEDGER, Redactor()), []
    try:
        for task in ledger.tasks(statuses=OPEN):
            journal = Journal(ledger, task)
            if is_stale and (reason := _why_blocked(state, journal, briefs)):
                journal.end_run("interrupted")
                journal.become("blocked", reasons=(reason,))
                blocked.append(task.id)
        await ledger.writer.write(entry)
    finally:
        await ledger.close()
    return tuple(blocked)


def _why_blocked(state: Path, journal: Journal, briefs: set[str]) -> str | None:
    """Why a restored task must wait for a person, if it must. Its record may be out of date."""
    task = journal.task
    if task.id not in briefs and not task.parent_id:
        return _WAS_CLOSED
    if task.status in ACTIVE or journal.is_running or task.waiting_for == "key":
        return _WAS_AT_WORK
    return _WENT_ON if is_unsaved(state / "workspaces" / task.id) else None


def _set_aside(state: Path) -> str | None:
    """The ledger stays in place until the new one takes its name, so a crash leaves one of them."""
    if soundness.is_absent(ledger := state / LEDGER):
        return None
    (state / "replaced").mkdir(mode=0o700, exist_ok=True)
    prefix = time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime())
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=state / "replaced"))
    _copy([state / AUDIT_KEY, state / AUDIT_HEAD], folder)
    if (state / "briefs").is_dir():
        shutil.copytree(state / "briefs", folder / "briefs")
    if ledger.exists():
        os.link(ledger, folder / LEDGER)
    for file in state.glob(f"{LEDGER}-*"):
        file.replace(folder / file.name)
    return str(folder)


def _add_missing(source: Path, target: Path) -> None:
    """Overwrite nothing, so that a revoked token stays revoked. An archive is moved whole."""
    for each in sorted(source.glob("*")):
        if each.is_dir() and each.suffix != ".git":
            _add_missing(each, target / each.name)
        elif not os.path.lexists(target / each.name):
            target.mkdir(mode=0o700, parents=True, exist_ok=True)
            if each.is_dir():
                # Git needs it, even when all refs are packed and it is empty.
                (each / "refs").mkdir(exist_ok=True)
            shutil.move(each, target / each.name)


def _copy(files: list[Path], folder: Path) -> None:
    for file in files:
        if file.exists():
            shutil.copy(file, folder)
