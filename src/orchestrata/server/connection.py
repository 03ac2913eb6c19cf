"""JSON-RPC 2.0 over a stream, one message to a line."""

import asyncio
import contextlib
import logging
from typing import Any, Literal

import msgspec

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import encodable
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.registry import BadArguments, UnknownName
from orchestrata.server import guard
from orchestrata.server.caller import Activity, Caller

_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR, _OURS = -32700, -32600, -32603, -32000
_CODES: dict[type, int] = {UnknownName: -32601, BadArguments: -32602}

log = logging.getLogger(__name__)


class _Request(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    params: dict[str, Any] = msgspec.field(default_factory=dict)
    id: int | str | msgspec.UnsetType | None = msgspec.UNSET


class Connection:
    def __init__(
        self,
        kernel: Kernel,
        activity: Activity,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._activity = activity
        self._reader = reader
        self._writer = writer
        self._redactor = kernel.services.redactor
        self._caller = Caller(kernel, activity, self._send_events)

    async def serve(self) -> None:
        """Requests are answered in order. One that is under way outlives its caller."""
        activity, previous = self._activity, None
        activity.connections += 1
        try:
            while line := await self._reader.readline():
                previous = asyncio.create_task(self._answer(line, previous))
                activity.requests.add(previous)
                previous.add_done_callback(activity.requests.discard)
            self._caller.gone.set()
            if previous:
                await asyncio.wait([previous])
        except ValueError:
            self._fail(None, _INVALID_REQUEST, OrchestrataError("The request is too large."))
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            self._caller.gone.set()
            activity.connections -= 1
            activity.touch()
            self._writer.close()

    async def _answer(self, line: bytes, previous: asyncio.Task[None] | None) -> None:
        if previous:
            await asyncio.wait([previous])
        try:
            request = msgspec.json.decode(line, type=_Request)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            code = _INVALID_REQUEST if isinstance(error, msgspec.ValidationError) else _PARSE_ERROR
            return self._fail(None, code, OrchestrataError(f"Not a JSON-RPC request: {error}."))
        try:
            await self._activity.recovered.wait()
            self._reply(
                request.id, result=await guard.call(request.method, self._caller, request.params)
            )
        except OrchestrataError as error:
            self._fail(request.id, _CODES.get(type(error), _OURS), error)
        except OSError as error:
            self._fail(request.id, _OURS, OrchestrataError(f"{error}."))
        except Exception as error:
            log.exception("%s failed", request.method)
            cause = f"Orchestrata itself failed: {error!r}."
            self._fail(
                request.id, _INTERNAL_ERROR, OrchestrataError(cause, "See the daemon's log.")
            )

    def _fail(self, request_id: object, code: int, error: OrchestrataError) -> None:
        message = self._redactor.redact(encodable(str(error)))
        self._reply(
            request_id, error={"code": code, "message": message, "data": {"kind": error.kind}}
        )

    def _reply(self, request_id: object, **outcome: object) -> None:
        if request_id is not msgspec.UNSET and not self._writer.is_closing():
            message = {"jsonrpc": "2.0", "id": request_id, **outcome}
            self._writer.write(msgspec.json.encode(message) + b"\n")

    async def _send_events(self, events: list[str]) -> None:
        """A slow reader holds up only itself, and never the daemon's end."""
        lines = (f'{{"jsonrpc":"2.0","method":"event","params":{event}}}\n' for event in events)
        if not self._writer.is_closing():
            self._writer.write("".join(lines).encode())
        while not self._activity.stopping.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    return await self._writer.drain()
        return None
