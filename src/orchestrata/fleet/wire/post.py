"""One machine's line to Redis. It promises nothing: what is sent in an outage is lost."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any

from coredis import PureToken, Redis

from orchestrata.domain.backoff import pauses
from orchestrata.fleet.connection import client, probe, trouble
from orchestrata.fleet.wire.fleet import Fleet, beat_of
from orchestrata.fleet.wire.sealing import LIFE_SECONDS, Dropped, key_id_in

Duty = Callable[[Redis[str]], Coroutine[Any, Any, None]]

_BATCH_CHARS, _BATCH_MESSAGES = 2**20, 32
_FIRST_RETRY_SECONDS, _QUIET_SECONDS = 0.1, 60
_REMEMBERED = 1_000

log = logging.getLogger(__name__)


class Post:
    """Each machine has an `inbox`, which is a list in Redis.

    `readers` has, by the id of a key, who reads what is sealed with it: `letters` for the fleet's
    own key, and a link for each run's. `trouble` says why Redis cannot be used just now.
    """

    def __init__(self, fleet: Fleet, inbox: str, letters: Callable[[str], None]) -> None:
        self.fleet = fleet
        self.inbox = inbox
        self.beat = beat_of(fleet.lease)
        self.readers = {fleet.key.id: letters}
        self.trouble: str | None = None
        self._outbox: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
        self._reported: dict[str, float] = {}
        self._timeout_seconds = min(max(fleet.lease, 5), 15)

    def send(self, inbox: str, text: str) -> None:
        self._outbox.put_nowait((inbox, text))

    def report(self, problem: str) -> None:
        """The same words are logged once a minute at most."""
        if len(self._reported) > _REMEMBERED:
            self._reported.clear()
        if time.monotonic() >= self._reported.get(problem, 0):
            self._reported[problem] = time.monotonic() + _QUIET_SECONDS
            log.warning("%s", problem)

    async def tries(self) -> AsyncIterator[None]:
        """Yields for each try. The pauses stay short, so that no lease runs out in one."""
        retries = pauses(_FIRST_RETRY_SECONDS, self.beat / 2, settled=self.beat)
        while True:
            yield
            await asyncio.sleep(next(retries))

    async def run(self, *duties: Duty) -> None:
        """Send, receive and do the `duties`, until cancelled. After an outage all start again."""
        async for _ in self.tries():
            # The client can turn a cancellation into an error, which would pass for an outage.
            session = asyncio.create_task(self._session(duties))
            try:
                await asyncio.wait([session])
            finally:
                session.cancel()
                await asyncio.wait([session])
                error = None if session.cancelled() else session.exception()
            if error:
                self.trouble = trouble(self.fleet.address, error)
                self.report(self.trouble)
            self._outbox = asyncio.Queue()

    async def _session(self, duties: tuple[Duty, ...]) -> None:
        async with client(self.fleet.address, self._timeout_seconds) as redis:
            # It may be our own mail that has filled Redis.
            self._sort(await redis.lpop(_list(self.inbox), _BATCH_MESSAGES) or ())
            await probe(redis)
            self.trouble = None
            async with asyncio.TaskGroup() as group:
                for duty in (self._receive, self._deliver, *duties):
                    group.create_task(duty(redis))

    async def _deliver(self, redis: Redis[str]) -> None:
        while True:
            batch = [await self._outbox.get()]
            size = len(batch[0][1])
            while size < _BATCH_CHARS and not self._outbox.empty():
                batch.append(self._outbox.get_nowait())
                size += len(batch[-1][1])
            async with redis.pipeline(transaction=False) as pipe:
                for inbox, text in batch:
                    pipe.rpush(_list(inbox), [text])
                for inbox in dict(batch):
                    pipe.expire(_list(inbox), LIFE_SECONDS)

    async def _receive(self, redis: Redis[str]) -> None:
        while True:
            found = await redis.blmpop([_list(self.inbox)], 2, PureToken.LEFT, _BATCH_MESSAGES)
            self._sort(found[1] if found else ())

    def _sort(self, texts: Iterable[str]) -> None:
        for text in texts:
            try:
                self._read(text)
            except Dropped as why:
                self.report(f"A message was dropped: it {why}.")

    def _read(self, text: str) -> None:
        if reader := self.readers.get(key_id_in(text)):
            reader(text)
        elif not key_id_in(text):
            raise Dropped("is not signed")
        else:
            log.debug("A message of a run that has ended was dropped.")


def _list(inbox: str) -> str:
    return f"fleet.inbox:{inbox}"
