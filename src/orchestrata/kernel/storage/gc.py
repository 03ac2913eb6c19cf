"""Removing what is old. It never removes work that is neither landed nor rejected."""

import asyncio
import sqlite3
import threading
from collections.abc import Mapping

from orchestrata.config.settings import Storage
from orchestrata.domain.storage import Collected
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.storage import files
from orchestrata.kernel.storage.idle import free_idle
from orchestrata.kernel.storage.pins import drop_old
from orchestrata.kernel.storage.sweep import Sweep
from orchestrata.ledger.history import past_of
from orchestrata.ledger.pruning import pruner_of
from orchestrata.ledger.stamps import now


async def collect(
    kernel: Kernel, env: Mapping[str, str], bounds: Storage, delivered: int, dry_run: bool
) -> Collected:
    """Every feed has had the events up to `delivered`. It can be cancelled at any point.

    Files go first, as on a full disk even deleting rows needs room.
    """
    services = kernel.services
    async with services.lock("gc"):
        sweep = Sweep(services, env, bounds.keep, dry_run)
        await free_idle(sweep, kernel)
        for step in (files.drop_caches, files.drop_backups, files.shorten_log):
            await off_loop(step, sweep)
        async with services.lock("graph"):
            await off_loop(files.drop_graph, sweep)
        await drop_old(sweep)
        stopped = threading.Event()
        pruning = asyncio.create_task(
            off_loop(_drop_transcripts, sweep, bounds.transcripts, delivered, stopped)
        )
        try:
            await asyncio.shield(pruning)
        finally:
            stopped.set()
            await asyncio.wait([pruning])
    with past_of(services.ledger.path) as past:
        return Collected(dry_run, tuple(sweep.removed), past.open_tasks(), tuple(sweep.problems))


def _drop_transcripts(sweep: Sweep, budget: int, delivered: int, stopped: threading.Event) -> None:
    try:
        with pruner_of(sweep.services.ledger.path, stopped.is_set) as pruner:
            for each in pruner.expired(sweep.before, budget, delivered):
                if not stopped.is_set() and sweep.removes("transcript", each.owner, each.size):
                    pruner.drop(each, now())
            if not (sweep.dry_run or stopped.is_set()):
                pruner.shrink()
    except sqlite3.OperationalError as error:
        sweep.problems.append(f"Transcripts are kept: {error}.")
