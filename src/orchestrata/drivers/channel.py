"""JSON lines to and from a harness, and how such an exchange starts and ends."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import msgspec

from orchestrata.domain.events import Progress
from orchestrata.drivers.base import Listener, Pipe

M = TypeVar("M")

# How often a harness may repeat a model call that met a rate limit or a server's error.
MODEL_RETRIES = 4
# The slowest harness takes about 8 seconds on an idle machine.
HANDSHAKE_SECONDS = 60.0
EXIT_SECONDS = 2.0


class HarnessFailed(Exception):
    """The turn cannot go on. The message is a sentence for the user."""


class Channel:
    """`harness` is the program's name, as users know it, and `install` the command that gets it.

    A driver sets `version` as soon as the harness gives it.
    """

    def __init__(self, harness: str, install: str | None, pipe: Pipe, listener: Listener) -> None:
        self.harness = harness
        self.version = ""
        self._install = install
        self._pipe = pipe
        self._listener = listener

    def send(self, message: object) -> None:
        self._pipe.write(msgspec.json.encode(message) + b"\n")

    async def receive(self, shape: type[M], handle: Callable[[M], Awaitable[None]]) -> None:
        """Hand the next line to `handle`. A line of another shape is kept as progress."""
        line = await self._pipe.read_line()
        if line is None:
            status = await self.close()
            ending = "closed its output" if status is None else f"exited with status {status}"
            raise self.broken(f"{ending} before it finished its turn")
        text = line.decode(errors="replace").strip()
        try:
            await handle(msgspec.json.decode(text, type=shape))
        except msgspec.DecodeError:
            if text:
                await self._listener.emit(Progress(text))

    def require(self, value: object, shape: type[M], what: str) -> M:
        """Read something that the turn cannot do without."""
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise self.broken(f"sent {what} that cannot be read ({error})") from error

    def broken(self, what_it_did: str) -> HarnessFailed:
        """The failure of a harness that does not keep to its protocol."""
        name = f"{self.harness} {self.version or '(version unknown)'}"
        cure = f"run `{self._install}@latest`" if self._install else "update it"
        return HarnessFailed(f"{name} {what_it_did}. If it is out of date or damaged, {cure}.")

    @contextlib.asynccontextmanager
    async def handshake(self) -> AsyncIterator[None]:
        """Bounds all that comes before the harness calls a model."""
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                yield
        except TimeoutError:
            silence = f"did not answer in its protocol within {HANDSHAKE_SECONDS:g} seconds"
            raise self.broken(silence) from None

    async def close(self) -> int | None:
        """End the input, which makes a harness save its conversation and exit.

        Gives the exit status, or None if the harness lingers.
        """
        self._pipe.close_input()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(EXIT_SECONDS):
                while await self._pipe.read_line() is not None:
                    pass
                return await self._pipe.wait()
        return None
