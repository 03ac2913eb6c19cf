"""The Model Context Protocol on a stream of JSON lines: tools, and nothing else."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator
from typing import Any, Protocol

import msgspec
from msgspec import UNSET, Struct, UnsetType

from orchestrata import __version__
from orchestrata.domain import jsonrpc
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import encodable, head
from orchestrata.kernel.tools.shim import LAST_LINE

MAX_REQUEST_BYTES = 256 * 1024
MAX_REPLY_CHARS = 100_000
MAX_CALLS = 16
# The newest first. They do not differ in anything that is used here.
VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

# Some clients give up on a call unless they hear of progress.
_PROGRESS_SECONDS = 15
_ID = rb'"id":\s*(\d{1,18}|"[\w.:-]{0,200}")'
# Clients put the id before the parameters or after them.
_ID_FIRST, _ID_LAST = re.compile(rb"\s*\{[^{]*?" + _ID), re.compile(_ID + rb"[^{}]*\}\s*$")
_ENDS_BYTES = 512

Id = int | str
log = logging.getLogger(__name__)


class Toolbox(Protocol):
    def listing(self) -> list[dict[str, object]]:
        """Each tool's name, description and schema."""

    async def call(self, name: str, arguments: object) -> object:
        """Text, or what can be written as JSON. An `OrchestrataError` becomes a tool error."""


class _Message(Struct):
    method: str | None = None
    id: Id | UnsetType = UNSET
    params: Any = None


class McpConnection:
    """`reader` must have `MAX_REQUEST_BYTES` as its limit."""

    def __init__(
        self, toolbox: Toolbox, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._toolbox = toolbox
        self._reader = reader
        self._writer = writer
        self._calls: dict[Id, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        """Calls under way are finished after `LAST_LINE`, and cancelled if the caller goes."""
        try:
            async for line in self._lines():
                if line == LAST_LINE:
                    return await self._finish()
                self._handle(line)
                await self._writer.drain()
        finally:
            calls = list(self._calls.values())
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)

    async def _finish(self) -> None:
        gone = asyncio.create_task(self._reader.read(1))
        try:
            while self._calls and not gone.done():
                await asyncio.wait([gone, *self._calls.values()], return_when="FIRST_COMPLETED")
        finally:
            if not gone.cancel():
                gone.exception()

    async def _lines(self) -> AsyncIterator[bytes]:
        start, end = b"", b""
        while not self._reader.at_eof():
            try:
                line = await self._reader.readuntil()
            except asyncio.IncompleteReadError as last:
                line = last.partial
            except asyncio.LimitOverrunError as overrun:
                piece = await self._reader.readexactly(overrun.consumed)
                start, end = start or piece[:_ENDS_BYTES], piece[-_ENDS_BYTES:]
                continue
            if start:
                problem = f"The request is larger than {MAX_REQUEST_BYTES // 1024} KiB."
                self._refuse(start, end + line, jsonrpc.INVALID_REQUEST, problem)
                start = b""
            elif line.strip():
                yield line

    def _handle(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line, type=_Message)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            code = jsonrpc.code_for_unreadable(error)
            self._refuse(line, line, code, f"The request cannot be read: {error}.")
            return
        match message.method, message.params:
            case "notifications/cancelled", {"requestId": int(called) | str(called)}:
                if call := self._calls.get(called):
                    call.cancel()
            case str(method), params if message.id is not UNSET:
                self._request(message.id, method, params if isinstance(params, dict) else {})

    def _request(self, asked: Id, method: str, params: dict[str, Any]) -> None:
        match method:
            case "initialize":
                self._send(id=asked, result=_greeting(params.get("protocolVersion")))
            case "ping":
                self._send(id=asked, result={})
            case "tools/list":
                self._send(id=asked, result={"tools": self._toolbox.listing()})
            case "tools/call" if asked in self._calls or len(self._calls) >= MAX_CALLS:
                self._result(asked, "Too many calls are under way. Wait for one.", failed=True)
            case "tools/call":
                self._calls[asked] = call = asyncio.create_task(self._call(asked, params))
                call.add_done_callback(lambda _: self._calls.pop(asked))
            case _:
                self._send(
                    id=asked, error={"code": jsonrpc.METHOD_NOT_FOUND, "message": "No such method."}
                )

    async def _call(self, asked: Id, params: dict[str, Any]) -> None:
        arguments = params.get("arguments")
        try:
            with self._showing_progress(params):
                name = str(params.get("name"))
                result = await self._toolbox.call(name, {} if arguments is None else arguments)
        except OrchestrataError as error:
            self._result(asked, str(error), failed=True)
        except Exception:
            log.exception("A tool call failed")
            self._result(asked, "Orchestrata itself failed. Its log has the details.", failed=True)
        else:
            text = result if isinstance(result, str) else msgspec.json.encode(result).decode()
            self._result(asked, text, failed=False)

    def _showing_progress(self, params: dict[str, Any]) -> contextlib.ExitStack:
        async def beat(token: Id) -> None:
            beats = 0
            while True:
                await asyncio.sleep(_PROGRESS_SECONDS)
                progress = {"progressToken": token, "progress": (beats := beats + 1)}
                self._send(method="notifications/progress", params=progress)

        stack = contextlib.ExitStack()
        match params:
            case {"_meta": {"progressToken": int(token) | str(token)}}:
                stack.callback(asyncio.create_task(beat(token)).cancel)
        return stack

    def _refuse(self, start: bytes, end: bytes, code: int, problem: str) -> None:
        """If it is a tool call whose id can be found, send a tool error, which the model sees."""
        start, end = start[:_ENDS_BYTES], end[-_ENDS_BYTES:]
        found = _ID_FIRST.match(start) or _ID_LAST.search(end)
        asked = found and (int(found[1]) if found[1].isdigit() else found[1][1:-1].decode())
        if asked is not None and b"tools/call" in (start + end).replace(b"\\/", b"/"):
            self._result(asked, problem, failed=True)
        else:
            self._send(id=asked, error={"code": code, "message": problem})

    def _result(self, asked: Id, text: str, *, failed: bool) -> None:
        content = [{"type": "text", "text": head(encodable(text), MAX_REPLY_CHARS)}]
        self._send(id=asked, result={"content": content, "isError": failed})

    def _send(self, **message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")


def _greeting(wanted: object) -> dict[str, object]:
    return {
        "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "orchestrata", "version": __version__},
    }
