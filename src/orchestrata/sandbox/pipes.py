"""A sandboxed process's standard streams, read with bounded memory."""

import asyncio
import contextlib
import os
import signal
from collections import deque
from typing import cast

MAX_LINE_BYTES = 8 * 1024 * 1024
_STDERR_BYTES = 16 * 1024
_BACKLOG_BYTES = 256 * 1024


class Pipes(asyncio.SubprocessProtocol):
    """Lines of output, split on line feeds only. Of stderr, only the end is kept."""

    def __init__(self) -> None:
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.stderr_closed = asyncio.Event()
        self._stderr = b""
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()
        self._backlog = 0
        self._ended = False
        self._readable = asyncio.Event()

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    async def read_line(self) -> bytes | None:
        while not self._lines and not self._ended:
            self._backlog = 0
            self._readable.clear()
            self._stdout.resume_reading()
            await self._readable.wait()
        return self._lines.popleft() if self._lines else None

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_input(self) -> None:
        self._stdin.write_eof()

    async def wait(self) -> int:
        return await asyncio.shield(self.exited)

    def kill(self) -> None:
        if not self.exited.done():
            # The group, as a sandbox that is still starting does not yet die with its parent.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.get_pid(), signal.SIGKILL)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))
        self._stdout = cast(asyncio.ReadTransport, self._process.get_pipe_transport(1))
        if self._process.get_pipe_transport(2) is None:
            self.stderr_closed.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
            return
        first, *rest = data.split(b"\n")
        self._partial += first[: MAX_LINE_BYTES - len(self._partial)]
        if not rest:
            return
        self._backlog += len(self._partial) + len(data)
        self._lines.append(bytes(self._partial))
        self._partial = bytearray(rest.pop())
        self._lines.extend(rest)
        self._readable.set()
        if self._backlog > _BACKLOG_BYTES:
            self._stdout.pause_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            if self._partial:
                self._lines.append(bytes(self._partial))
            self._ended = True
            self._readable.set()
        elif fd == 2:
            self.stderr_closed.set()

    def process_exited(self) -> None:
        self.exited.set_result(self._process.get_returncode() or 0)
