"""Reading the Redis Stream: each event once and in order, across outages and refills."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
from coredis import Redis

from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Event
from orchestrata.fleet.connection import OUTAGES, Address, client, trouble

STREAM = "orchestrata.events"

_PAGE = 1_000
_BLOCK_MS = 1_000
_ENVELOPE = msgspec.json.Decoder(Event[msgspec.Raw])


class Entry(NamedTuple):
    """`source` names the ledger that numbered the event."""

    source: str
    event: Event[msgspec.Raw]
    json: msgspec.Raw


class StreamReader:
    """`at_end` is whether the last read reached the stream's end. `report` gets what went wrong.

    Read it and close it in one task.
    """

    def __init__(self, address: Address, report: Callable[[str], None]) -> None:
        self.at_end = False
        self._redis: Redis[str] | None = None
        self._connected = contextlib.AsyncExitStack()
        self._address = address
        self._report = report
        self._position = "0"
        self._has_read = False
        self._is_live = False
        self._seen: dict[str, int] = {}
        self._heads: dict[str, int] = {}
        self._dropped: set[str] = set()

    async def aclose(self) -> None:
        self._redis = None
        await self._connected.aclose()

    def is_level_with(self, source: str) -> bool:
        """Whether all was read that this ledger held when it last wrote."""
        return self.at_end and self._seen[source] >= self._heads[source]

    async def read(self) -> list[Entry]:
        """At the end, it waits up to a second. Only the first read gives up on an outage."""
        failures = 0
        while True:
            if self._redis is None:
                self._redis = await self._connected.enter_async_context(client(self._address))
            try:
                block = _BLOCK_MS if self.at_end else None
                found = await self._redis.xread({STREAM: self._position}, _PAGE, block)
                break
            except OUTAGES as error:
                await self.aclose()
                if not self._has_read:
                    raise UsageError(trouble(self._address, error)) from error
                if not failures:
                    self._report(f"{trouble(self._address, error)} Waiting for it.")
                # It may come back with other entries, and by another clock.
                self._position, self.at_end, failures = "0", False, failures + 1
                await asyncio.sleep(backoff(failures, 0.1, 5))
        page = (found or {}).get(STREAM, ())
        entries = [self._entry(str(each.identifier), each.field_values) for each in page]
        self._position = str(page[-1].identifier) if page else self._position
        self._has_read, self.at_end = True, len(page) < _PAGE
        self._is_live |= self.at_end
        return [entry for entry in entries if entry]

    def _entry(self, name: str, fields: Mapping[Any, Any]) -> Entry | None:
        try:
            source, head, text = fields["source"], int(fields["head"]), fields["event"].encode()
            event = _ENVELOPE.decode(text)
        except (AttributeError, KeyError, ValueError, msgspec.DecodeError, RecursionError):
            if name not in self._dropped:
                self._dropped.add(name)
                self._report(f"The stream's entry {name} is no event of ours, and is left out.")
            return None
        seen = self._seen.get(source, 0)
        if event.seq <= seen:
            return None
        if seen and self._is_live and (missed := event.seq - seen - 1):
            self._report(f"{missed:,} events left the capped stream before they could be read.")
        self._seen[source], self._heads[source] = event.seq, head
        return Entry(source, event, msgspec.Raw(msgspec.json.format(text, indent=-1)))
