"""`fleet.tasks`: streaq's queue of envelopes, with a lane for each worker and each agent."""

import asyncio
import dataclasses
import logging
from collections.abc import Awaitable, Callable
from typing import Any, cast

import msgspec
from anyio import CancelScope
from coredis import Redis
from streaq import Worker

from orchestrata import __version__
from orchestrata.fleet.connection import OUTAGES, client, pool, trouble
from orchestrata.fleet.wire.fleet import Fleet
from orchestrata.fleet.wire.letters import Envelope
from orchestrata.fleet.wire.post import Post
from orchestrata.fleet.wire.sealing import MAX_LETTER_CHARS, Dropped, decoded

QUEUE, FUNCTION = "fleet.tasks", "fleet.task"

_REPLY_SECONDS = 10

logging.getLogger("streaq").setLevel(logging.CRITICAL)


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    """What streaq stores of a call. Its other fields would chain tasks."""

    f: str
    a: tuple[str]
    k: dict[str, None]
    t: int


def lane(fleet: Fleet, target: str | None, agent: str | None) -> str:
    """A worker with another secret or version reads other lanes, and so takes nothing away."""
    return f"{fleet.key.id}:{__version__}:" + (f"to:{target}" if target else f"any:{agent or ''}")


def _encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=str)


class Outlet(Worker[None]):
    """The coordinator's end of the queue. Enter it with `async with`."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(
            redis_pool=pool(fleet.address, _REPLY_SECONDS),
            queue_name=QUEUE,
            serializer=_encode,
            deserializer=msgspec.json.decode,
        )
        self._fleet = fleet

    async def offer(self, envelope: Envelope, life_seconds: float) -> None:
        """Offering it again does nothing for as long as it is in the queue."""
        task = self.enqueue_unsafe(FUNCTION, self._fleet.key.seal(envelope, life_seconds))
        task.id = envelope.id
        task.parent = dataclasses.replace(task.parent, expire=max(1, round(life_seconds)))
        await task.start(priority=lane(self._fleet, envelope.target, envelope.agent))

    async def lacks(self, envelopes: list[Envelope]) -> list[Envelope]:
        """Those that Redis has lost, or that a worker took and did not claim."""
        lanes = {lane(self._fleet, each.target, each.agent) for each in envelopes}
        async with self.redis.pipeline(transaction=True) as pipe:
            stored = {each.id: pipe.exists([self.task_key + each.id]) for each in envelopes}
            pages = [pipe.xrange(self.stream_key + each, "-", "+") for each in lanes]
        listed = {entry.field_values.get("task_id") for page in pages for entry in await page}
        whole = {name for name, count in stored.items() if await count and name in listed}
        if lost := [each for each in envelopes if each.id not in whole]:
            # Eviction can take a lane and leave its envelopes, which would bar a new offer.
            await self.redis.delete([self.task_key + each.id for each in lost])
        return lost


class _Intake(Worker[None]):
    """A worker's end of the queue. It takes one envelope at a time."""

    def __init__(self, post: Post, lanes: list[str], closing: asyncio.Event) -> None:
        super().__init__(
            redis_pool=pool(post.fleet.address, post.fleet.lease + _REPLY_SECONDS),
            queue_name=QUEUE,
            priorities=lanes[::-1],
            concurrency=1,
            serializer=_encode,
            deserializer=self._decode,
            idle_timeout=post.fleet.lease,
            # Redis keeps each name that has ever read a lane.
            id=post.inbox,
        )
        # By default it would hold a second envelope, which an idle worker could have taken.
        self.prefetch = 1
        self._post, self._closing = post, closing

    async def signal_handler(self, scope: CancelScope) -> None:
        await self._closing.wait()
        scope.cancel()

    def _decode(self, data: bytes) -> dict[str, Any]:
        try:
            if len(data) > MAX_LETTER_CHARS:
                raise Dropped(f"is larger than {MAX_LETTER_CHARS // 1024} KiB")
            entry: _Entry = decoded(data, _Entry)
            if entry.f != FUNCTION or entry.k:
                raise Dropped("is malformed")
        except Dropped as why:
            self._post.report(f"An envelope was dropped: it {why}.")
            raise
        return msgspec.structs.asdict(entry)


async def take(
    post: Post,
    lanes: list[str],
    accept: Callable[[Envelope, Redis[str]], Awaitable[None]],
    closing: asyncio.Event,
) -> None:
    """Hand each envelope to `accept`, which returns when there is room for the next.

    An earlier lane is served first.
    """

    async def receive(sealed: str) -> None:
        try:
            await accept(post.fleet.key.open(sealed, Envelope), cast(Redis[str], intake.redis))
        except Dropped as why:
            post.report(f"An envelope was dropped: it {why}.")

    is_jammed = False
    async for _ in post.tries():
        if closing.is_set():
            return
        intake = _Intake(post, lanes, closing)
        intake.task(name=FUNCTION, max_tries=None, ttl=0, silent=True)(receive)
        try:
            if is_jammed:
                async with client(post.fleet.address) as redis:
                    await _unjam(post, redis, [intake.stream_key + each for each in lanes])
                is_jammed = False
            await intake.run_async()
        except* OUTAGES as error:
            post.report(trouble(post.fleet.address, error))
        except* Exception as error:
            post.report(f"The queue could not be read: {error.exceptions[0]!r}.")
            is_jammed = True
        if closing.is_set():
            return


async def _unjam(post: Post, redis: Redis[str], streams: list[str]) -> None:
    """streaq stops at an entry that it did not write, and would meet it again after each lease."""
    for stream in streams:
        for entry in await redis.xrange(stream, "-", "+"):
            fields = entry.field_values
            if not (
                isinstance(fields.get("task_id"), str)
                and str(fields.get("enqueue_time")).isdecimal()
            ):
                await redis.xdel(stream, [entry.identifier])
                post.report("An entry of the queue was dropped: it is malformed.")
