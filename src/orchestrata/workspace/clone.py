"""The usual workspace: a private clone, with a scratch home that lasts as long as its task."""

import asyncio
import os
from pathlib import Path

import msgspec

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.threads import off_loop
from orchestrata.sandbox.profile import Mount
from orchestrata.workspace import collection
from orchestrata.workspace.base import Collected
from orchestrata.workspace.checkout import Checkout, remove_folder
from orchestrata.workspace.planting import uproot
from orchestrata.workspace.pool import Pool
from orchestrata.workspace.repository import Repository

_ORIGIN, _UNSAVED = "clone/origin.json", "unsaved"
_READ_BYTES = 2**20


class Origin(msgspec.Struct, frozen=True):
    """All that is needed to save a clone's work, even with no record of its task."""

    checkout: str
    base: str
    start: str


def origin_of(folder: Path) -> Origin | None:
    """None if the clone was never finished, so that no agent has been in it."""
    try:
        return msgspec.json.decode((folder / _ORIGIN).read_bytes(), type=Origin)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def is_unsaved(folder: Path) -> bool:
    return (folder / _UNSAVED).exists()


class Clone:
    def __init__(self, folder: Path, repository: Repository, pool: Pool) -> None:
        self._folder = folder
        self._repository = repository
        self._pool = pool
        self._checkout = Checkout(folder / "clone")
        self._collecting: asyncio.Task[Collected] | None = None
        self._wanted = asyncio.Event()
        self.home = folder / "home"

    async def prepare(self, base: str, start: str, branch: str) -> None:
        await off_loop(self._prepare, base, start, branch)

    def _prepare(self, base: str, start: str, branch: str) -> None:
        origin = origin_of(self._folder)
        if origin is None or origin.base != base:
            self._discard()
            self._pool.fill(self._checkout, self._repository, base, start, branch)
            origin = Origin(str(self._repository.checkout), base, start)
            (self._folder / _ORIGIN).write_bytes(msgspec.json.encode(origin))
        self.home.mkdir(exist_ok=True)
        (self._folder / _UNSAVED).touch()

    def mounts(self, home: Path, *, writable: bool) -> tuple[Mount, ...]:
        tree = self._checkout.mounts(self._repository.checkout, writable=writable)
        return (*tree, Mount(self.home, home, writable=True))

    def read(self, name: str) -> str | None:
        path = Path(os.path.realpath(self._checkout.tree / name))
        if not path.is_relative_to(self._checkout.tree) or not os.path.isfile(path):
            return None
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_READ_BYTES)

    def stand_by(self) -> None:
        self._collecting = asyncio.create_task(self._collect("collecting", self._wanted))

    async def collect(self) -> Collected:
        await off_loop(uproot, self._checkout.tree)
        self._wanted.set()
        collecting, self._collecting = self._collecting, None
        return await (collecting or self._collect("collecting", self._wanted))

    async def snapshot(self) -> str:
        (at_once := asyncio.Event()).set()
        return (await self._collect("snapshot", at_once)).tree

    async def bring_in(self, old: str, new: str) -> None:
        ours = self._folder / "snapshot"
        start = await off_loop(self._set_up, ours)
        await off_loop(collection.supply, self._repository, start, (old, new), ours)
        await collection.move_files(self._repository, self._checkout, ours, (old, new))
        await off_loop(remove_folder, ours)

    async def _collect(self, name: str, wanted: asyncio.Event) -> Collected:
        ours = self._folder / name
        await off_loop(self._set_up, ours)
        await collection.run_collector(self._repository, self._checkout, ours, wanted)
        wanted.clear()
        return await off_loop(self._take_in, ours)

    def _set_up(self, ours: Path) -> str:
        """Returns the commit that the clone started from."""
        origin = origin_of(self._folder)
        if origin is None:
            raise OrchestrataError(f"The workspace {self._folder} is damaged.")
        remove_folder(ours)
        collection.set_up(self._repository, self._checkout, origin.start, ours)
        return origin.start

    def _take_in(self, ours: Path) -> Collected:
        collected = collection.take_in(self._repository, ours)
        remove_folder(ours)
        return collected

    def mark_saved(self) -> None:
        (self._folder / _UNSAVED).unlink(missing_ok=True)

    async def release(self) -> None:
        await off_loop(self._discard)

    async def remove(self) -> None:
        await self.release()
        await off_loop(remove_folder, self._folder)

    def _discard(self) -> None:
        if is_unsaved(self._folder):
            raise OrchestrataError(f"The workspace {self._folder} holds work that is not saved.")
        # Without its origin, what a crash leaves of it is never taken for an agent's deletions.
        (self._folder / _ORIGIN).unlink(missing_ok=True)
        self._pool.release(self._checkout)
