"""JSON-RPC 2.0 with one caller, on any transport. On the Unix socket, a message is one line."""

import asyncio
import contextlib
import copy
from collections.abc import Awaitable, Callable
from typing import Any, Literal

import msgspec

from orchestrata.domain import jsonrpc
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.remote import Token
from orchestrata.domain.requests import MAX_REQUEST_BYTES
from orchestrata.kernel.kernel import Kernel
from orchestrata.server import outcomes
from orchestrata.server.activity import Activity
from orchestrata.server.caller import OPENING, Caller
from orchestrata.server.outcomes import Failure

# Further requests are not read until one is answered, which bounds what a caller can pile up.
MAX_CALLS_IN_FLIGHT = 64


class _Request(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    params: dict[str, Any] | list[Any] | None = None
    id: int | str | msgspec.UnsetType | None = msgspec.UNSET


class Connection:
    """Calls run side by side, except that each waits for a `session.open` that came before it.

    `send` waits while the other end is not reading.
    """

    def __init__(
        self,
        kernel: Kernel,
        activity: Activity,
        send: Callable[[list[bytes]], Awaitable[None]],
        token: Token | None = None,
    ) -> None:
        self._send = send
        self._caller = Caller(kernel, activity, self._send_events, token)
        self._room = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._replies: set[asyncio.Task[None]] = set()

    async def take(self, message: bytes | str) -> None:
        try:
            request = msgspec.json.decode(message, type=_Request)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            code = jsonrpc.code_for_unreadable(error)
            return await self.refuse(code, f"Not a JSON-RPC request: {error}.")
        await self._room.acquire()
        self._replies.add(reply := asyncio.create_task(self._answer(request)))
        reply.add_done_callback(self._answered)
        if request.method == OPENING:
            await asyncio.wait([reply])
        return None

    async def refuse(self, code: int, cause: str) -> None:
        await self._reply(None, outcomes.failure(self._caller, code, OrchestrataError(cause)))

    async def finish(self) -> None:
        """The caller will send no more. Answer the calls that are under way."""
        self._caller.leave()
        if self._replies:
            await asyncio.wait(self._replies)

    def abandon(self) -> None:
        """The caller has gone. Calls under way go on, but get no reply."""
        self._caller.leave()
        for reply in self._replies:
            reply.cancel()

    async def _answer(self, request: _Request) -> None:
        caller = self._caller if request.method == OPENING else copy.copy(self._caller)
        caller.answered = asyncio.Event()
        outcome = await outcomes.of(caller, request.method, request.params or {})
        if request.id is not msgspec.UNSET:
            await self._reply(request.id, outcome)
        caller.answered.set()

    def _answered(self, reply: asyncio.Task[None]) -> None:
        self._replies.discard(reply)
        self._room.release()

    async def _reply(self, request_id: object, outcome: msgspec.Raw | Failure) -> None:
        key = "error" if isinstance(outcome, Failure) else "result"
        await self._write([msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, key: outcome})])

    async def _send_events(self, subscription: int | None, events: list[str]) -> None:
        method, each = "event", events
        if subscription is not None:
            method = "events"
            each = [f'{{"subscription":{subscription},"events":[{",".join(events)}]}}']
        head = f'{{"jsonrpc":"2.0","method":"{method}","params":'
        await self._write([f"{head}{params}}}".encode() for params in each])

    async def _write(self, messages: list[bytes]) -> None:
        with contextlib.suppress(ConnectionError):
            await self._send(messages)


async def serve_lines(
    kernel: Kernel, activity: Activity, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def send(messages: list[bytes]) -> None:
        if not writer.is_closing():
            writer.write(b"\n".join([*messages, b""]))
            await writer.drain()

    connection = Connection(kernel, activity, send)
    with activity.in_use(), contextlib.closing(writer):
        try:
            while line := await reader.readline():
                await connection.take(line)
            await connection.finish()
        except ValueError:
            most = MAX_REQUEST_BYTES // 2**20
            cause = f"The request is too large: the limit is {most} MiB. Shorten it."
            await connection.refuse(jsonrpc.INVALID_REQUEST, cause)
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            connection.abandon()
