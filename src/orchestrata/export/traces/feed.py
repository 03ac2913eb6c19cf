"""Feeds the user's collector with each span as it ends."""

import asyncio
import logging
from collections.abc import Iterator

from orchestrata.config.traces import Endpoint
from orchestrata.domain.events import decode_event
from orchestrata.export.traces.collector import Collector
from orchestrata.export.traces.source import Source
from orchestrata.export.traces.spans import Span
from orchestrata.export.traces.tracer import Tracer
from orchestrata.kernel.services import Services
from orchestrata.ledger.cursor import Cursor, Page

_GATHER_SECONDS = 0.25
_MAX_TRACERS = 256

log = logging.getLogger(__name__)


async def feed(services: Services, cursor: Cursor, endpoint: Endpoint) -> None:
    """A refusal ends it, with the cursor where it was. The user's next command starts it again."""
    for secret in endpoint.secrets:
        services.redactor.add_secret(secret)
    tracers = _Tracers(Source(services.ledger.path, services.redactor))

    def waiting(cause: str, _seconds: float) -> None:
        if cursor.problem is None:
            log.warning("Traces are behind, and will catch up: %s", cause)
        cursor.problem = cause

    async with Collector(endpoint, waiting, log.warning) as collector:

        async def deliver(page: Page) -> None:
            await collector.send(tracers.spans(page))
            cursor.problem = None

        while True:
            committed = services.ledger.writer.committed
            await cursor.catch_up(deliver)
            await committed.wait()
            await asyncio.sleep(_GATHER_SECONDS)


class _Tracers:
    """Those of the latest tasks. Any other is made again from the ledger."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._latest: dict[str, Tracer] = {}

    def spans(self, page: Page) -> Iterator[Span]:
        for seq, record in page:
            event = decode_event(record)
            if event.run_id is None:
                continue
            task = event.task_id
            known = self._latest.pop(task, None)
            self._latest[task] = known or self._source.tracer(task, seq)
            yield from self._source.take(self._latest[task], event)
            if len(self._latest) > _MAX_TRACERS:
                del self._latest[next(iter(self._latest))]
