"""Where a sandbox reaches its tools: the shim's files, and the listener behind them."""

import asyncio
import contextlib
import hmac
import shlex
import socket
from collections.abc import AsyncIterator
from pathlib import Path

from orchestrata.config.system import RUN_FOLDER
from orchestrata.domain.threads import to_the_end
from orchestrata.kernel.environment.access import TOOLS_PORT
from orchestrata.kernel.tools.protocol import MAX_REQUEST_BYTES, McpConnection, Toolbox
from orchestrata.sandbox.profile import PROGRAMS, PYTHON, bytecode_of

SHIM = PROGRAMS / "orchestrata-mcp"
MAX_CONNECTIONS = 32
_CODE = RUN_FOLDER / "shim.pyc"


def shim_files(token: str, port: int = TOOLS_PORT) -> dict[Path, bytes]:
    """It needs no variable, since harnesses pass few on to an MCP server."""
    command = shlex.join([PYTHON, "-I", "-S", str(_CODE), f"127.0.0.1:{port}", token])
    code = bytecode_of(Path(__file__).with_name("shim.py"))
    return {SHIM: f"#!/bin/sh\nexec {command}\n".encode(), _CODE: code}


@contextlib.asynccontextmanager
async def serve_tools(listener: socket.socket, token: str, toolbox: Toolbox) -> AsyncIterator[None]:
    """On leaving, calls under way are cancelled, and have cleaned up."""
    talks: set[asyncio.Task[None]] = set()

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, ValueError):
            if hmac.compare_digest(await reader.readline(), f"{token}\n".encode()):
                await McpConnection(toolbox, reader, writer).serve()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(talks) >= MAX_CONNECTIONS or not is_open:
            writer.close()
            return
        talks.add(task := asyncio.create_task(talk(reader, writer)))
        task.add_done_callback(talks.discard)

    is_open = True
    server = await asyncio.start_server(connected, sock=listener, limit=MAX_REQUEST_BYTES)
    try:
        yield
    finally:
        is_open = False
        server.close()
        for task in talks:
            task.cancel()
        if talks:
            await to_the_end(asyncio.wait(list(talks)))
