"""JSON lines to and from a harness, and how such an exchange ends."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from orchestrata.domain.events import Progress
from orchestrata.drivers.base import Listener, Pipe

M = TypeVar("M")

# How often a harness may repeat a model call that met a rate limit or a server's error.
MODEL_RETRIES = 4
EXIT_SECONDS = 2.0


class HarnessFailed(Exception):
    """The turn cannot go on. The message is a sentence for the user."""


class Channel:
    """`harness` is the program's name, as users know it."""

    def __init__(self, harness: str, pipe: Pipe, listener: Listener) -> None:
        self._harness = harness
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
            raise HarnessFailed(f"{self._harness} {ending} before it finished its turn.")
        text = line.decode(errors="replace").strip()
        try:
            await handle(msgspec.json.decode(text, type=shape))
        except msgspec.DecodeError:
            if text:
                await self._listener.emit(Progress(text))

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
