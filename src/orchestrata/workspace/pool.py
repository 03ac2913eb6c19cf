"""Where checkouts come from, and where large ones go to be used again.

A spare holds only files that git wrote and nothing has touched since, with our own copies of their
indexes. It has no `.git`. It enters and leaves the pool by a rename, so a crash cannot split it.
"""

import contextlib
import functools
import hashlib
import logging
import marshal
import secrets
import threading
import time
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError
from orchestrata.workspace import inventory
from orchestrata.workspace.checkout import Checkout, recipe, remove_folder
from orchestrata.workspace.git import GitError
from orchestrata.workspace.layout import Layout, layout_of
from orchestrata.workspace.repository import Repository

# Below this, writing the files again costs less than verifying them.
FEWEST_FILES = 1_000
MAX_SPARES, MAX_BYTES = 4, 4 * 2**30

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_RECORD = "inventory"

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, folder: Path, packs: Path) -> None:
        self._spares = folder / "spares"
        self._epoch = folder / "epoch"
        self._packs = packs
        self.lock = threading.Lock()
        self._spares.mkdir(parents=True, exist_ok=True)

    def fill(
        self, checkout: Checkout, repository: Repository, base: str, start: str, branch: str | None
    ) -> None:
        """Make the checkout hold `start`, and nothing else. Only an agent's has a `branch`."""
        layout = layout_of(repository, base, start)
        key = self._key(layout)
        if not (key and self._reuse(key, checkout, layout, branch)):
            checkout.create(layout, self._packs, branch)
        if key:
            _record(checkout, key)

    def top_up(self, scratch: Checkout, repository: Repository, base: str) -> None:
        """Give a lone spare a twin. A task needs two, and keeps one for as long as it is open."""
        try:
            key = self._key(layout := layout_of(repository, base, base))
            sizes = [_time_and_size(spare)[1] for spare in self._spares.glob(f"{key}_*")]
            if key and len(sizes) == 1 and 2 * sizes[0] <= MAX_BYTES:
                scratch.create(layout, self._packs, None)
                _record(scratch, key)
        except (OrchestrataError, OSError) as error:
            log.warning("No spare checkout could be made: %s", error)
        self.release(scratch)

    def release(self, checkout: Checkout) -> None:
        """Remove a checkout that no sandbox uses any more, and keep what is untouched of it."""
        with contextlib.suppress(FileNotFoundError):
            record = (checkout.folder / _RECORD).read_bytes()
            (checkout.folder / _RECORD).unlink()
            try:
                key, *listed = marshal.loads(record)
                with self.lock:
                    self._keep(checkout, key, inventory.Inventory(*listed))
            except (OSError, EOFError, ValueError, TypeError) as error:
                log.warning("The checkout %s is not kept for reuse: %s", checkout.folder, error)
        remove_folder(checkout.folder)

    def expire(self) -> None:
        """Reuse no file written until now: a build tool would find it older than its outputs."""
        self._epoch.write_text(secrets.token_hex(8))

    @functools.cached_property
    def _is_reliable(self) -> bool:
        return _BOOT_ID.exists() and inventory.is_reliable(self._spares.parent)

    def _key(self, layout: Layout) -> str | None:
        """None for a checkout that is not to be reused."""
        if sum(part.file_count for part in layout.parts) < FEWEST_FILES or not self._is_reliable:
            return None
        # Files are not flushed to disk, so none is trusted once the machine has restarted.
        epoch = self._epoch.read_text() if self._epoch.exists() else ""
        facts = (_BOOT_ID.read_text(), epoch, recipe(layout))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]

    def _reuse(self, key: str, checkout: Checkout, layout: Layout, branch: str | None) -> bool:
        with self.lock:
            if not (spare := max(self._spares.glob(f"{key}_*"), default=None)):
                return False
            checkout.folder.parent.mkdir(parents=True, exist_ok=True)
            spare.rename(checkout.folder)
        try:
            checkout.create(layout, self._packs, branch)
        except (GitError, OSError) as error:
            log.warning("A spare checkout could not be used: %s", error)
            remove_folder(checkout.folder)
            return False
        return True

    def _keep(self, checkout: Checkout, key: str, listed: inventory.Inventory) -> None:
        trash, spare = checkout.folder / "trash", Checkout(checkout.folder / "spare")
        trash.mkdir()
        if listed.size > MAX_BYTES or not inventory.scrub(checkout.tree, listed, trash):
            return
        spare.folder.mkdir()
        for kept in (checkout.tree, *checkout.indexes()):
            kept.rename(spare.folder / kept.name)
        spare.folder.rename(self._spares / f"{key}_{time.time_ns()}_{listed.size}")
        self._evict(trash)

    def _evict(self, trash: Path) -> None:
        spares = sorted(self._spares.glob("*_*_*"), key=_time_and_size, reverse=True)
        total = 0
        for position, spare in enumerate(spares):
            total += _time_and_size(spare)[1]
            if position >= MAX_SPARES or total > MAX_BYTES:
                spare.rename(trash / spare.name)


def _record(checkout: Checkout, key: str) -> None:
    (checkout.folder / _RECORD).write_bytes(marshal.dumps((key, *inventory.take(checkout.tree))))


def _time_and_size(spare: Path) -> tuple[int, int]:
    _, kept_at, size = spare.name.split("_")
    return int(kept_at), int(size)
