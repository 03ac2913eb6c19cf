"""The daemon's housekeeping: a `gc` each hour and a backup each day, never as it starts."""

import asyncio
import contextlib
import functools
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path

from orchestrata.config.own_programs import command_of
from orchestrata.config.settings import Storage
from orchestrata.domain.places import state_folder
from orchestrata.domain.storage import Collected
from orchestrata.domain.threads import imported, to_the_end
from orchestrata.kernel.kernel import Kernel
from orchestrata.server.activity import Activity
from orchestrata.server.feeds import feeds_of
from orchestrata.workspace.repository import GIT_VARIABLES

_FIRST_SECONDS, _GC_SECONDS, _BACKUP_SECONDS = 60, 3600, 86_400
_DAILY = "orchestrata.ledger.daily"
_VARIABLES = (*GIT_VARIABLES, "ORCHESTRATA_HOME")

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, kernel: Kernel) -> None:
        self._env: dict[str, str] = {}
        self._kernel = kernel
        self._stamp = kernel.services.state / "gc.stamp"
        self.offer(os.environ)

    def offer(self, env: Mapping[str, str]) -> None:
        """Keep the variables that find the user's configuration and git, if they are for us."""
        if env and Path(state_folder(env)).resolve() == self._kernel.services.state:
            self._env = {name: env[name] for name in _VARIABLES if name in env}

    async def run(self, activity: Activity) -> None:
        """A ledger that turns out to be damaged stops the daemon, so that it gets no worse."""
        await activity.recovered.wait()
        await asyncio.sleep(_FIRST_SECONDS)
        daily = await imported(_DAILY)
        while True:
            try:
                await self._collect_if_due()
            except Exception as error:
                log.warning("Nothing old was removed: %s", error)
            ledger = self._kernel.services.ledger.path
            is_due = _is_due(daily.made(ledger), _BACKUP_SECONDS)
            if is_due and await _back_up(ledger) == daily.DAMAGED_STATUS:
                activity.stopping.set()
            await asyncio.sleep(_GC_SECONDS)

    async def _collect_if_due(self) -> None:
        """A configuration that cannot be read may ask to keep more, so then nothing is removed."""
        if (env := self._env) and _is_due([self._stamp] * self._stamp.exists(), _GC_SECONDS):
            bounds = self._kernel.services.own_configuration(env).settings.storage
            for problem in (await self.collect(env, bounds, dry_run=False)).problems:
                log.warning("%s", problem)
            self._stamp.touch()

    async def collect(self, env: Mapping[str, str], bounds: Storage, dry_run: bool) -> Collected:
        """The graph is made from what `gc` keeps, so it alone need not be waited for."""
        services = self._kernel.services
        module = await imported("orchestrata.kernel.storage.gc")
        behind = [each.behind for each in feeds_of(services).statuses() if each.name != "graph"]
        delivered = services.ledger.last_seq() - max(behind, default=0)
        done: Collected = await module.collect(self._kernel, env, bounds, delivered, dry_run)
        return done


def _is_due(newest_first: list[Path], seconds: float) -> bool:
    """Whether the newest file is that old. One dated in the future counts as old."""
    return not newest_first or not 0 <= time.time() - newest_first[0].stat().st_mtime < seconds


async def _back_up(ledger: Path) -> int | None:
    process = await asyncio.create_subprocess_exec(
        *command_of(_DAILY),
        ledger,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        said = (await process.communicate())[0].decode().strip()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await to_the_end(process.wait())
    if process.returncode:
        log.error("The day's backup failed. %s", said)
    return process.returncode


@functools.cache
def upkeep_of(kernel: Kernel) -> Upkeep:
    return Upkeep(kernel)
