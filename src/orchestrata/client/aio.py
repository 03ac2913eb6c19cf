"""The client for asyncio programs, on the Unix socket or a WebSocket."""

import asyncio
import collections
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from ssl import SSLContext
from typing import Any, Self, TypeVar

import msgspec

from orchestrata.client import DaemonLost, Message, error_in, request_line
from orchestrata.client.links import Dial, Link, local_dial, websocket_dial
from orchestrata.client.methods import Methods
from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Event, Payload, decode_if_known
from orchestrata.domain.remote import PLACE_PARAMETER, Subscribe, Subscribed
from orchestrata.domain.requests import CODE_PARAMETER, Params

R = TypeVar("R")

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.1, 3


class _Batch(msgspec.Struct):
    events: list[msgspec.Raw]


class AsyncClient(Methods):
    """Calls may be made side by side. After a lost connection, the next call makes a new one.

    A call that was under way raises `DaemonLost`, and is not repeated: it may have taken effect.
    """

    def __init__(self, dial: Dial) -> None:
        self._dial = dial
        self._dialling = asyncio.Lock()
        self._ids = itertools.count(1)
        self._calls: _Calls | None = None

    @classmethod
    def local(cls, cwd: str | None = None, env: Mapping[str, str] | None = None) -> Self:
        """As the CLI would be in `cwd`. It starts the daemon if there is none."""
        return cls(local_dial(cwd or os.getcwd(), dict(os.environ if env is None else env)))

    @classmethod
    def websocket(cls, url: str, token: str, tls: SSLContext | None = None) -> Self:
        """`tls` is for a certificate that the system does not trust."""
        return cls(websocket_dial(url, token, tls))

    async def __aenter__(self) -> Self:
        await self._connected()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(
        self,
        method: str,
        params: Params | Mapping[str, Any],
        result: type[R],
        *,
        place: str | None = None,
        code: str | None = None,
    ) -> R:
        """`place` is a project or a session. `code` answers a `SecondFactorNeeded`."""
        extras = {PLACE_PARAMETER: place, CODE_PARAMETER: code}
        arguments = msgspec.to_builtins(params) | {k: v for k, v in extras.items() if v is not None}
        line = request_line(number := next(self._ids), method, arguments)
        return _result(await (await self._connected()).answer_to(number, line), result)

    @contextlib.asynccontextmanager
    async def subscribe(
        self,
        *,
        project: str | None = None,
        session: str | None = None,
        task: str | None = None,
        kinds: Sequence[str] = (),
        after: int | None = None,
        on_connection: Callable[[bool], None] = lambda _: None,
    ) -> AsyncIterator["Subscription"]:
        """No event is missed from the moment that the block is entered, or from `after`.

        `on_connection` hears when the daemon is lost, and when it is back.
        """
        wanted = Subscribe(project, session, task, tuple(kinds), after)
        subscription = Subscription(self._dial, wanted, on_connection)
        async with contextlib.aclosing(subscription):
            await subscription.connect(may_start=True)
            yield subscription

    async def close(self) -> None:
        calls, self._calls = self._calls, None
        if calls:
            calls.reading.cancel()
            await asyncio.wait([calls.reading])
            await calls.link.close()

    async def _connected(self) -> "_Calls":
        async with self._dialling:
            if self._calls is None or self._calls.reading.done():
                await self.close()
                self._calls = _Calls(await self._dial(True))
            return self._calls


class _Calls:
    """The calls that are under way on one connection."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._waiting: dict[int | None, asyncio.Future[Message]] = {}
        self.reading = asyncio.create_task(self._read())

    async def answer_to(self, number: int, line: bytes) -> Message:
        self._waiting[number] = answer = asyncio.Future[Message]()
        try:
            await self.link.send(line)
            either: list[asyncio.Future[Any]] = [answer, self.reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if answer.done():
            return answer.result()
        raise DaemonLost if self.reading.cancelled() else self.reading.result()

    async def _read(self) -> OrchestrataError:
        try:
            while True:
                message = await self.link.receive()
                if answer := self._waiting.get(message.id):
                    answer.set_result(message)
        except OrchestrataError as error:
            return error


class Subscription:
    """Each event once and in order, across lost connections. `after` is the last one given.

    It has a connection of its own, so a slow reader delays no call and fills no memory.
    """

    def __init__(
        self, dial: Dial, wanted: Subscribe, on_connection: Callable[[bool], None]
    ) -> None:
        self.after = 0
        self._dial = dial
        self._wanted = wanted
        self._on_connection = on_connection
        self._link: Link | None = None
        self._unread: collections.deque[Event[Payload]] = collections.deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event[Payload]:
        while not self._unread:
            link = self._link or await self._reconnect()
            try:
                batch = msgspec.json.decode((await link.receive()).params, type=_Batch)
                self._unread += filter(None, map(decode_if_known, batch.events))
            except DaemonLost:
                await self.aclose()
                self._on_connection(False)
        event = self._unread.popleft()
        self.after = event.seq
        return event

    async def connect(self, *, may_start: bool) -> Link:
        link = await self._dial(may_start)
        try:
            await link.send(request_line(1, "events.subscribe", self._wanted))
            self.after = _result(await link.receive(), Subscribed).after
        except BaseException:
            await link.close()
            raise
        self._link = link
        return link

    async def aclose(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    async def _reconnect(self) -> Link:
        self._wanted = msgspec.structs.replace(self._wanted, after=self.after)
        failures = 0
        while not self._link:
            failures += 1
            await asyncio.sleep(backoff(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS))
            with contextlib.suppress(DaemonLost):
                await self.connect(may_start=False)
        self._on_connection(True)
        return self._link


def _result(message: Message, result: type[R]) -> R:
    if message.error:
        raise error_in(message.error)
    return msgspec.json.decode(message.result, type=result)
