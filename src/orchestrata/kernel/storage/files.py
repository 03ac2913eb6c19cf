"""Bounds on caches, automatic backups and the log. Only names of our own are touched."""

import contextlib
import os
from pathlib import Path

from orchestrata.domain.places import LOG_NAME
from orchestrata.domain.storage import RemovedKind
from orchestrata.kernel.storage.sweep import DAY_SECONDS, Sweep, is_idle, size_of
from orchestrata.ledger import backups
from orchestrata.ledger.stamps import named_by_us, new_id
from orchestrata.workspace import history
from orchestrata.workspace.checkout import remove_folder

_DAILY_BACKUPS = 2
_LOG_BYTES = 2**20
_COMMIT = "[0-9a-f]" * 40


def drop_caches(sweep: Sweep) -> None:
    """A sandbox may have what `setup` made mounted: a check for minutes, a live run for days."""
    services, state = sweep.services, sweep.services.state
    packs, unshared = (state / "packs", state / "packs/.submodules"), contextlib.nullcontext()
    folders = [state / "baselines", *([] if services.live else [services.setups])]
    made = [entry for folder in folders if folder.exists() for entry in named_by_us(folder)]
    drafts = [entry for folder in packs for entry in folder.glob(".????????")]
    for entries, seconds, lock in (
        (state.glob("pool/spares/*_*_*"), sweep.keep, services.pool.lock),
        ([e for f in packs for e in f.glob(f"{_COMMIT}*")], sweep.keep, history.cache_lock),
        (made, max(sweep.keep, DAY_SECONDS), unshared),
        (drafts, DAY_SECONDS, unshared),
    ):
        for entry in sorted(entries):
            # It is renamed first, so that nothing finds it half removed.
            trash = services.checkouts / new_id("check")
            with sweep.trying(entry):
                with lock, contextlib.suppress(FileNotFoundError):
                    if is_idle(entry, seconds) and sweep.removes("cache", entry, size_of(entry)):
                        trash.mkdir()
                        entry.rename(trash / "entry")
                remove_folder(trash)


def drop_graph(sweep: Sweep) -> None:
    """The caller holds the graph's lock."""
    files = sorted(sweep.services.state.glob("graph/*.lbug*"))
    if all(is_idle(file, sweep.keep) for file in files):
        _remove(sweep, "cache", files)


def drop_backups(sweep: Sweep) -> None:
    """Never one that the user asked for. One from before a migration is kept for 30 days."""
    ledger = sweep.services.ledger.path
    migrating = backups.automatic(ledger, backups.MIGRATING)
    drafts = backups.folder_of(ledger).glob(f"{backups.DRAFT}*")
    _remove(sweep, "backup", backups.automatic(ledger, backups.DAILY)[_DAILY_BACKUPS:])
    _remove(sweep, "backup", [file for file in migrating if is_idle(file, 30 * DAY_SECONDS)])
    _remove(sweep, "backup", [folder for folder in drafts if is_idle(folder, DAY_SECONDS)])


def shorten_log(sweep: Sweep) -> None:
    """Move the log's end to a second file. The log is open for appending: it can be emptied."""
    log = sweep.services.state / LOG_NAME
    excess = log.stat().st_size - _LOG_BYTES if log.exists() else 0
    with sweep.trying(log):
        if excess > 0 and sweep.removes("log", log, excess):
            with log.open("r+b") as file:
                file.seek(-_LOG_BYTES, os.SEEK_END)
                (older := log.with_name(f"{LOG_NAME}.1")).touch(mode=0o600)
                older.write_bytes(file.read())
                file.truncate(0)


def _remove(sweep: Sweep, kind: RemovedKind, paths: list[Path]) -> None:
    for path in paths:
        with sweep.trying(path):
            if sweep.removes(kind, path, size_of(path)):
                (remove_folder if path.is_dir() else os.unlink)(path)
