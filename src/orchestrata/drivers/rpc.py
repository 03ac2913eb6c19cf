"""JSON-RPC on a channel, as Codex's app-server and ACP both speak it."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from orchestrata.domain import jsonrpc
from orchestrata.drivers.channel import Channel, HarnessFailed

R = TypeVar("R")

# The id of each request whose answer we ignore.
_IGNORED_ID = "unheeded"
_NOT_UNDERSTOOD = (
    jsonrpc.PARSE_ERROR,
    jsonrpc.INVALID_REQUEST,
    jsonrpc.METHOD_NOT_FOUND,
    jsonrpc.INVALID_PARAMS,
)


class Unknown(msgspec.DecodeError):
    """A notification that we do not know, or an answer to nothing. It is kept as progress."""


class Refused(HarnessFailed):
    """The harness answered a request with an error."""


class Peer(Protocol):
    """Our side of the conversation."""

    async def notice(self, method: str, params: object) -> None:
        """Take in a notification, or raise `Unknown`."""

    async def answer(self, method: str, params: object) -> object:
        """The result of a request from the harness, or None if we do not serve it."""


class _Message(Struct):
    """A request has `method` and `id`, a notification lacks `id`, and a response `method`."""

    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: Any = None

    def __post_init__(self) -> None:
        if self.id is None and self.method is None and self.error is None:
            raise ValueError("Not a JSON-RPC message.")


class _Error(Struct):
    message: str
    code: int = 0
    data: Any = None

    def __str__(self) -> str:
        match self.data:
            case {"details": str(details)} if details not in self.message:
                return f"{self.message}: {details}"
        return self.message


class Rpc:
    def __init__(self, channel: Channel, peer: Peer) -> None:
        self._channel = channel
        self._peer = peer
        self._calls = 0
        self._response: _Message | None = None

    def notify(self, method: str) -> None:
        self._send(method=method)

    def tell(self, method: str, params: Mapping[str, object]) -> None:
        """A request whose answer does not matter."""
        self._send(id=_IGNORED_ID, method=method, params=params)

    async def call(self, method: str, params: Mapping[str, object], shape: type[R]) -> R:
        """Serve the harness until it answers."""
        self._calls += 1
        self._send(id=self._calls, method=method, params=params)
        while (response := self._response) is None or response.id not in (self._calls, None):
            await self.serve_one()
        what = f"an answer to {method}"
        if response.error is None:
            return self._channel.require(response.result, shape, what)
        error = self._channel.require(response.error, _Error, what)
        raise Refused(f"refused {method}: {error}", is_breach=error.code in _NOT_UNDERSTOOD)

    async def serve_one(self) -> None:
        await self._channel.receive(_Message, self._handle)

    async def _handle(self, message: _Message) -> None:
        if message.method is None:
            # An error with no id says that our call could not even be read.
            if message.id in (self._calls, None):
                self._response = message
            elif message.id != _IGNORED_ID:
                raise Unknown(message.id)
        elif message.id is None:
            await self._peer.notice(message.method, message.params)
        else:
            await self._channel.serve(message.id, self._answer(message.method, message))

    async def _answer(self, method: str, request: _Message) -> None:
        if (result := await self._peer.answer(method, request.params)) is not None:
            self._send(id=request.id, result=result)
        else:
            reason = f"Unsupported request: {method}"
            self._send(id=request.id, error={"code": jsonrpc.METHOD_NOT_FOUND, "message": reason})

    def _send(self, **message: object) -> None:
        self._channel.send({"jsonrpc": "2.0", **message})
