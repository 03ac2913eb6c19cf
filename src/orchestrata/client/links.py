"""The connections that the asyncio client speaks on."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Mapping
from ssl import SSLContext
from typing import Protocol

import msgspec

from orchestrata.client import Client, DaemonLost, Message
from orchestrata.domain.places import SOCKET_NAME, state_folder
from orchestrata.domain.threads import imported

_READ_AHEAD = 2**20


class Link(Protocol):
    """`send` and `receive` raise `DaemonLost` once the connection has ended."""

    async def send(self, message: bytes) -> None: ...
    async def receive(self) -> Message: ...
    async def close(self) -> None: ...


# Its argument says whether it may start a daemon that the user has stopped.
Dial = Callable[[bool], Awaitable[Link]]


def local_dial(cwd: str, env: Mapping[str, str]) -> Dial:
    async def dial(may_start: bool) -> Link:
        # Only a daemon that crashed leaves its socket behind.
        if not (may_start or os.path.exists(os.path.join(state_folder(env), SOCKET_NAME))):
            raise DaemonLost
        opened = await asyncio.to_thread(Client.open, cwd, env)
        return _Lines(*await asyncio.open_unix_connection(sock=opened.detach(), limit=_READ_AHEAD))

    return dial


def websocket_dial(url: str, token: str, tls: SSLContext | None) -> Dial:
    async def dial(may_start: bool) -> Link:
        await imported(f"{__package__}.websocket")
        from orchestrata.client.websocket import connect

        return await connect(url, token, tls)

    return dial


class _Lines:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._start = bytearray()

    async def send(self, message: bytes) -> None:
        try:
            self._writer.write(message + b"\n")
            await self._writer.drain()
        except ConnectionError as error:
            raise DaemonLost from error

    async def receive(self) -> Message:
        while True:
            try:
                end = await self._reader.readuntil()
            except asyncio.LimitOverrunError as long:
                self._start += await self._reader.readexactly(long.consumed)
            except (ConnectionError, asyncio.IncompleteReadError) as error:
                raise DaemonLost from error
            else:
                line, self._start = self._start + end, bytearray()
                return msgspec.json.decode(line, type=Message)

    async def close(self) -> None:
        self._writer.transport.abort()
        with contextlib.suppress(ConnectionError):
            await self._writer.wait_closed()
