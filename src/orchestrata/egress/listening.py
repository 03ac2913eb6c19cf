"""Serving a listener. Until somebody connects, that costs one registration and no task."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Awaitable, Callable

from orchestrata.egress.dial import prepared

MAX_CONNECTIONS = 128
_RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class Serving:
    """Past `MAX_CONNECTIONS`, clients wait in the backlog. The listener stays its owner's."""

    def __init__(
        self, listener: socket.socket, handle: Callable[[socket.socket], Awaitable[None]]
    ) -> None:
        self._listener = listener
        self._handle = handle
        self._tasks: set[asyncio.Task[None]] = set()
        self._open = False

    async def __aenter__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._listener.setblocking(False)
        self._open = True
        self._listen()

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        self._loop.remove_reader(self._listener)
        if self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _listen(self) -> None:
        if self._open and len(self._tasks) < MAX_CONNECTIONS:
            self._loop.add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        try:
            client, _ = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            log.warning("A connection from a sandbox has to wait: %s", error)
            self._loop.remove_reader(self._listener)
            self._loop.call_later(_RETRY_SECONDS, self._listen)
            return
        task = self._loop.create_task(self._serve(client))
        # A task that is cancelled before its first step runs no `finally`.
        task.add_done_callback(lambda done: self._finished(done, client))
        self._tasks.add(task)
        if len(self._tasks) >= MAX_CONNECTIONS:
            self._loop.remove_reader(self._listener)

    async def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError):
            await self._handle(prepared(client))

    def _finished(self, task: asyncio.Task[None], client: socket.socket) -> None:
        client.close()
        self._tasks.remove(task)
        self._listen()
        if not task.cancelled() and (error := task.exception()):
            log.error("A connection from a sandbox failed.", exc_info=error)
