"""Keeping a graph server up to date, for those who read it with tools of their own."""

import asyncio
import time

import msgspec

from orchestrata.config.settings import GraphServer
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Artifact, Event, Verdict
from orchestrata.domain.records import STATUSES
from orchestrata.export.graph.job import Job, perform
from orchestrata.kernel.services import Services
from orchestrata.ledger.cursor import Cursor, Page

_TELLING = frozenset({*STATUSES, Artifact.kind, Verdict.kind})
# Each delivery starts a process, so they are kept apart, and further while they fail.
_GAP_SECONDS, _LONGEST_GAP_SECONDS = 2, 60

_decode = msgspec.json.Decoder(Event[msgspec.Raw]).decode


async def feed(services: Services, cursor: Cursor, server: GraphServer) -> None:
    """The server holds the true position. The cursor only says when to look."""
    ledger, due, gap = services.ledger, 0.0, _GAP_SECONDS

    async def deliver(page: Page) -> None:
        nonlocal due, gap
        if due and _TELLING.isdisjoint(_decode(record).kind for _, record in page):
            return
        await asyncio.sleep(due - time.monotonic())
        last = ledger.last_seq()
        try:
            await perform(Job(str(ledger.path), server))
        except OrchestrataError:
            due, gap = time.monotonic() + gap, min(2 * gap, _LONGEST_GAP_SECONDS)
            raise
        due, gap = time.monotonic() + _GAP_SECONDS, _GAP_SECONDS
        cursor.move(last)

    # It may be another server than last time, or have lost its data.
    cursor.move(0)
    await cursor.follow(deliver)
