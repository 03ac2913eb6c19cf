"""Notes and calls over a link, in both directions. A call's reply may bring a file."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, BinaryIO, NamedTuple

import msgspec
from msgspec import Raw, Struct

from orchestrata.config.units import format_size
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import each_text, encodable, head
from orchestrata.domain.threads import to_the_end
from orchestrata.fleet.wire.link import MAX_MESSAGE_BYTES, Link, wait_for_any
from orchestrata.fleet.wire.sealing import Dropped, decoded

Stream = Callable[[bytes], Awaitable[None]]

_MAX_CALLS = 1_000
_ERROR_CHARS = 16_000

log = logging.getLogger(__name__)


class Lost(OrchestrataError):
    """The link ended before the reply came."""


class _Note(Struct, tag=True):
    body: Raw


class _Call(Struct, tag=True):
    id: int
    body: Raw


class _Abandon(Struct, tag=True):
    id: int


class _Piece(Struct, tag=True):
    id: int
    data: bytes


class _Reply(Struct, tag=True):
    id: int
    body: Raw
    error: str | None = None


_Message = _Note | _Call | _Abandon | _Piece | _Reply


class Side(NamedTuple):
    """What one side accepts. Notes are handled in order, and calls at the same time."""

    notes: Any
    on_note: Callable[[Any], Awaitable[None]]
    calls: Any
    on_call: Callable[[Any, Stream], Awaitable[object]]


class Download(NamedTuple):
    file: BinaryIO
    most_bytes: int


class Peer:
    """`name` is the other side's, to begin a sentence. Every text sent passes through `clean`."""

    def __init__(self, link: Link, name: str, clean: Callable[[str], str] = str) -> None:
        self.link = link
        self.name = name
        self._clean = clean
        self._ids = itertools.count(1)
        self._open: dict[int, tuple[asyncio.Future[_Reply], Download | None]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._has_complained = False

    @property
    def loss(self) -> str:
        return f"{self.name} {self.link.ended.result()}."

    def tell(self, note: object) -> None:
        self._put(_Note(self._body(note)))

    async def call(self, request: object, shape: Any, download: Download | None = None) -> Any:
        """Raises an `OrchestrataError` if the other side does, or breaks the protocol."""
        number, reply = next(self._ids), asyncio.get_running_loop().create_future()
        self._put(_Call(number, self._body(request)))
        self._open[number] = reply, download
        try:
            await wait_for_any(reply, self.link.ended)
        finally:
            if self._open.pop(number, None):
                self._put(_Abandon(number))
        if not reply.done():
            raise Lost(self.loss)
        if (error := reply.result().error) is not None:
            raise OrchestrataError(head(error, _ERROR_CHARS))
        try:
            return decoded(reply.result().body, shape)
        except Dropped as why:
            raise OrchestrataError(f"{self.name} sent a reply that {why}.") from None

    @contextlib.asynccontextmanager
    async def serving(self, side: Side) -> AsyncIterator[None]:
        """On leaving, the link is closed, and the calls being answered have cleaned up."""
        reading = asyncio.create_task(self._read(side))
        try:
            yield
        finally:
            self.link.close()
            for task in (tasks := [reading, *self._answering.values()]):
                task.cancel()
            await to_the_end(asyncio.wait(tasks))

    async def _read(self, side: Side) -> None:
        while True:
            try:
                await self._take(side, decoded(await self.link.get(), _Message))
            except Dropped as why:
                if not self._has_complained:
                    log.warning("%s sent a message that was dropped: it %s.", self.name, why)
                self._has_complained = True
            except Exception as error:
                log.exception("A message could not be handled")
                self.link.close(f"sent what could not be handled: {error}")

    async def _take(self, side: Side, message: _Message) -> None:
        match message:
            case _Note(body):
                await side.on_note(decoded(body, side.notes))
            case _Call(number, _) if number in self._answering or len(self._answering) > _MAX_CALLS:
                raise Dropped("is one call too many")
            case _Call(number, body):
                self._answering[number] = asyncio.create_task(self._answer(side, number, body))
                self._answering[number].add_done_callback(lambda _: self._answering.pop(number))
            case _Abandon(number) if number in self._answering:
                self._answering[number].cancel()
            case _Piece(number, data) if number in self._open:
                self._write(number, data)
            case _Reply(number) if number in self._open:
                self._open.pop(number)[0].set_result(message)

    def _write(self, number: int, data: bytes) -> None:
        reply, download = self._open[number]
        if download and download.file.tell() + len(data) <= download.most_bytes:
            download.file.write(data)
            return
        most = format_size(download.most_bytes if download else 0)
        del self._open[number]
        self._put(_Abandon(number))
        reply.set_result(_Reply(number, Raw(), f"{self.name} sent more than {most}."))

    async def _answer(self, side: Side, number: int, body: Raw) -> None:
        async def stream(data: bytes) -> None:
            self._put(_Piece(number, data))
            await self.link.drained()

        try:
            result = await side.on_call(decoded(body, side.calls), stream)
            self._put(_Reply(number, self._body(result)))
        except Exception as error:
            if not isinstance(error, OrchestrataError | Dropped):
                log.exception("A call could not be answered")
            said = f"The call {error}." if isinstance(error, Dropped) else str(error)
            self._put(_Reply(number, Raw(b"null"), self._cleaned(said)))

    def _put(self, message: _Message) -> None:
        if len(data := msgspec.json.encode(message)) > MAX_MESSAGE_BYTES:
            most = format_size(MAX_MESSAGE_BYTES)
            raise OrchestrataError(f"A message between machines may hold no more than {most}.")
        self.link.put(data)

    def _body(self, value: object) -> Raw:
        return Raw(msgspec.json.encode(self._cleaned(msgspec.to_builtins(value))))

    def _cleaned(self, value: Any) -> Any:
        return each_text(value, lambda text: self._clean(encodable(text)))
