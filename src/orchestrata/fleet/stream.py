"""The feed that copies the ledger's events to a capped Redis Stream."""

import asyncio
import contextlib
import itertools
import secrets
from typing import NoReturn, cast

from coredis import Redis

from orchestrata.config.settings import RedisSettings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Position
from orchestrata.domain.threads import off_loop
from orchestrata.fleet.connection import OUTAGES, Address, address_of, client, trouble
from orchestrata.fleet.stream_reader import STREAM
from orchestrata.kernel.services import Services
from orchestrata.ledger.cursor import Cursor, Page

# For each ledger that writes to the stream, the last of its events that is there.
_POSITIONS = f"{STREAM}.positions"
_SOURCE = "redis.source"
_PROBE_SECONDS = 2
# A call must cross a slow line within its timeout.
_CALL_CHARS = 256 * 1024
# Redis appends a page only where that leaves neither a gap nor a double, and says what it holds.
# When it is full it refuses XADD, so a cap that was lowered to make room needs its own XTRIM.
_APPEND = """
local source, cap, head, after, may_begin = unpack(ARGV, 1, 5)
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('DEL', KEYS[2]) end
if redis.call('XLEN', KEYS[1]) > tonumber(cap) then redis.call('XTRIM', KEYS[1], 'MAXLEN', cap) end
local held = redis.call('HGET', KEYS[2], source) or '0'
if #ARGV > 5 and (held == after or (held == '0' and may_begin == '1')) then
    for i = 6, #ARGV, 2 do
        held = ARGV[i]
        redis.call('XADD', KEYS[1], 'MAXLEN', cap, '*',
            'event', ARGV[i + 1], 'source', source, 'head', head)
    end
    redis.call('HSET', KEYS[2], source, held)
end
return held
"""


async def feed(
    services: Services, cursor: Cursor, target: tuple[RedisSettings, dict[str, str]]
) -> None:
    settings, variables = target
    address = address_of(settings, variables)
    services.redactor.add_secret(address.password)
    async with await off_loop(client, address) as redis, asyncio.TaskGroup() as tasks:
        publisher = _Publisher(services, cursor, redis, address, settings.max_events)
        if not publisher.source:
            await publisher.take_new_name()
        tasks.create_task(publisher.probe())
        await cursor.follow(publisher.deliver)


class _Publisher:
    """Redis has the last word on where the cursor stands, as it may have lost or kept anything."""

    def __init__(
        self, services: Services, cursor: Cursor, redis: Redis[str], address: Address, cap: int
    ) -> None:
        self._ledger = services.ledger
        self._cursor = cursor
        self._redis = redis
        self._address = address
        self._cap = cap
        self.source = self._ledger.position(_SOURCE)

    async def take_new_name(self) -> None:
        await self._ledger.writer.write(Position(_SOURCE, source := 1 + secrets.randbits(48)))
        self.source = source

    async def deliver(self, page: Page) -> None:
        start, sizes = self._cursor.after, itertools.accumulate(len(event) for _, event in page)
        page = page[: 1 + sum(size < _CALL_CHARS for size in sizes)]
        while (held := await self._append(start, page)) != page[-1][0]:
            if (resume := await self._resume_from(held)) != start:
                return self._cursor.move(resume)
        return self._cursor.move(held)

    async def probe(self) -> NoReturn:
        """With no new event to deliver, nothing else would find that Redis has come back empty."""
        cursor, ledger = self._cursor, self._ledger
        while True:
            with contextlib.suppress(OrchestrataError):
                if (start := cursor.after) == ledger.last_seq():
                    resume = await self._resume_from(await self._append(start, []))
                    if resume != start == ledger.last_seq():
                        cursor.move(resume)
                        await ledger.writer.write()
            await asyncio.sleep(_PROBE_SECONDS)

    async def _resume_from(self, held: int) -> int:
        if held > self._ledger.last_seq():
            # The ledger was put back from a backup, and will use these numbers again.
            await self.take_new_name()
            return self._oldest_wanted()
        return held or self._oldest_wanted()

    def _oldest_wanted(self) -> int:
        return max(0, self._ledger.last_seq() - self._cap)

    async def _append(self, after: int, page: Page) -> int:
        may_begin = int(after <= self._oldest_wanted())
        header = (f"{self.source:x}", self._cap, self._ledger.last_seq(), after, may_begin)
        arguments = [*header, *(part for entry in page for part in entry)]
        try:
            return int(cast(str, await self._redis.eval(_APPEND, [STREAM, _POSITIONS], arguments)))
        except OUTAGES as error:
            # The client would go on using a connection that has fallen silent.
            self._redis.connection_pool.disconnect()
            raise OrchestrataError(trouble(self._address, error)) from error
