"""Code between two machines: bundles and LFS objects, in pieces. Each asks for what it lacks."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from orchestrata.config.settings import GIB
from orchestrata.config.units import format_size
from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.domain.threads import off_loop
from orchestrata.fleet import bundles
from orchestrata.fleet.wire.messages import Bundle, LargeFile, Oids
from orchestrata.fleet.wire.peer import Download, Peer, Stream
from orchestrata.ledger.stamps import new_id
from orchestrata.workspace import lfs
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.repository import Repository

MAX_FILE_BYTES = GIB
_PIECE_BYTES = 256 * 1024


class Shipping:
    """`repositories` are by path. Only the commits that are `offered` are given out."""

    def __init__(self, peer: Peer, scratch: Path, depth: int | None) -> None:
        self.repositories: dict[str, Repository] = {}
        self.offered: set[str] = set()
        self.received_bytes = 0
        self._peer = peer
        self._scratch = scratch
        self._depth = depth

    async def give(self, wanted: Bundle | LargeFile, stream: Stream) -> list[str]:
        repository = self.repositories.get(wanted.path)
        if repository and isinstance(wanted, LargeFile):
            pointer = lfs.Pointer(b"", wanted.oid, wanted.size)
            if repository.lfs and (file := repository.lfs.file_of(pointer)):
                await _send(b"", file, stream, "An LFS file")
            return []
        if not (
            repository and isinstance(wanted, Bundle) and set() < {*wanted.commits} <= self.offered
        ):
            raise OrchestrataError("That is no part of this task.")
        async with self._folder() as folder:
            header, pack, edge = await off_loop(
                bundles.write, repository, wanted, self._depth, folder
            )
            await _send(header, pack, stream, "The bundle of code")
        return edge

    async def fetch(self, wanted: Bundle, *, trusted: bool) -> tuple[str, ...]:
        """Returns the commits at which the history that came is cut off."""
        async with self._folder() as folder:
            with (folder / "bundle").open("w+b", buffering=0) as file:
                download = Download(file, MAX_FILE_BYTES)
                edge: tuple[str, ...] = await self._peer.call(wanted, Oids, download)
                self.received_bytes += file.tell()
                await off_loop(bundles.read, self.repositories[wanted.path], file, trusted=trusted)
        return edge

    async def fetch_large(self, path: str, blobs: Iterable[str], most_bytes: int) -> None:
        """Get what those of the blobs stand for that are LFS pointers."""
        repository = self.repositories[path]
        if not (store := repository.lfs):
            return
        pointers = await off_loop(lfs.pointers, repository.git, blobs)
        lacking = [each for each in pointers.values() if not store.file_of(each)]
        if sum(each.size for each in lacking) > most_bytes:
            raise Blocked(f"Its LFS files hold more than {format_size(most_bytes)}, `limits.disk`.")
        for pointer in lacking:
            async with self._folder() as folder:
                (place := folder / pointer.place).parent.mkdir(parents=True)
                with place.open("wb") as file:
                    wanted = LargeFile(path, pointer.oid, pointer.size)
                    await self._peer.call(wanted, Oids, Download(file, pointer.size))
                if place.stat().st_size:
                    self.received_bytes += pointer.size
                    await off_loop(store.take_in, folder)

    @contextlib.asynccontextmanager
    async def _folder(self) -> AsyncIterator[Path]:
        (folder := self._scratch / new_id("draft")).mkdir()
        try:
            yield folder
        finally:
            await off_loop(remove_folder, folder)


async def _send(header: bytes, path: Path, stream: Stream, what: str) -> None:
    if (size := len(header) + path.stat().st_size) > MAX_FILE_BYTES:
        raise Blocked(
            f"{what} is {format_size(size)}, and the fleet carries {format_size(MAX_FILE_BYTES)}.",
            "Use a local agent, or work from a shallow or sparse clone.",
        )
    with path.open("rb") as file:
        while piece := header + file.read(_PIECE_BYTES):
            await stream(piece)
            header = b""
