"""Moving bytes between sockets, one bounded piece for each turn of the event loop."""

import asyncio
import contextlib
import fcntl
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable

Progress = Callable[[], None]

_COPY_BYTES = 256 * 1024
_SPLICE_BYTES = 1024 * 1024


@contextlib.asynccontextmanager
async def until_idle(seconds: float | None) -> AsyncIterator[Progress]:
    """Raises TimeoutError when the function that it yields has not been called for that long."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(seconds) as deadline:

        def progress() -> None:
            if seconds is not None and not deadline.expired():
                deadline.reschedule(loop.time() + seconds)

        yield progress


async def join(one: socket.socket, other: socket.socket, idle_seconds: float | None) -> None:
    """Relay both ways until both have ended. The end of one way is passed on as a half-close."""

    async def one_way(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            await pump(source, sink, progress)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    async with until_idle(idle_seconds) as progress, asyncio.TaskGroup() as ways:
        ways.create_task(one_way(one, other))
        ways.create_task(one_way(other, one))


async def pump(
    source: socket.socket, sink: socket.socket, progress: Progress, limit: int = sys.maxsize
) -> int:
    """Move bytes until the source ends or `limit` is reached, and say how many."""
    total = 0
    while total < limit:
        await readable(source)
        with contextlib.suppress(BlockingIOError):
            if not (moved := await _move(source, sink, limit - total)):
                break
            total += moved
            progress()
    return total


async def receive(source: socket.socket, limit: int) -> bytes:
    """Unlike `sock_recv` it always yields, so that a fast peer cannot hold the loop."""
    await asyncio.sleep(0)
    return await asyncio.get_running_loop().sock_recv(source, limit)


async def send(sink: socket.socket, data: bytes) -> None:
    if data:
        await asyncio.get_running_loop().sock_sendall(sink, data)


async def readable(source: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    await _ready(source, loop.add_reader, loop.remove_reader)


async def _ready(
    connection: socket.socket, watch: Callable[..., None], unwatch: Callable[[int], bool]
) -> None:
    ready = asyncio.Event()
    watch(connection.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(connection.fileno())


async def _copy(source: socket.socket, sink: socket.socket, limit: int) -> int:
    data = source.recv(min(limit, _COPY_BYTES))
    await send(sink, data)
    return len(data)


if sys.platform == "linux":

    async def _move(source: socket.socket, sink: socket.socket, limit: int) -> int:
        """Through a pipe, so that the bytes stay in the kernel. An idle connection holds none."""
        loop = asyncio.get_running_loop()
        outlet, inlet = os.pipe()
        try:
            # Past the user's quota for pipes, this one keeps its default size.
            with contextlib.suppress(PermissionError):
                fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, _SPLICE_BYTES)
            size = min(limit, _SPLICE_BYTES)
            left = moved = os.splice(source.fileno(), inlet, size, flags=os.SPLICE_F_NONBLOCK)
            while left:
                try:
                    left -= os.splice(outlet, sink.fileno(), left, flags=os.SPLICE_F_NONBLOCK)
                except BlockingIOError:
                    await _ready(sink, loop.add_writer, loop.remove_writer)
            return moved
        finally:
            os.close(outlet)
            os.close(inlet)

else:
    _move = _copy
