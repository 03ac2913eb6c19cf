"""Following the ledger's events from a stored position, so that no view can hold up a run."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from orchestrata.domain.backoff import backoff
from orchestrata.domain.records import Position
from orchestrata.ledger.ledger import Ledger

# Sequence numbers, each with its event as JSON.
Page = list[tuple[int, str]]
Deliver = Callable[[Page], Awaitable[None]]

_FIRST_RETRY_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 15

log = logging.getLogger(__name__)


class Cursor:
    """`after` is the last event that was delivered. A crash or a failure may repeat a page.

    `problem` says why the latest delivery failed.
    """

    def __init__(self, ledger: Ledger, name: str, page_size: int = 500) -> None:
        self.name = name
        self.after = ledger.position(name)
        self.problem: str | None = None
        self._ledger = ledger
        self._page_size = page_size
        self._turn = asyncio.Lock()

    def move(self, after: int) -> None:
        """It is stored with the ledger's next commit. A delivery may call this, to go back."""
        self.after = after
        self._ledger.writer.along(Position(self.name, after))

    async def catch_up(self, deliver: Deliver) -> None:
        """Deliver all that is committed now. What a delivery raises is passed on."""
        async with self._turn:
            last = self._ledger.last_seq()
            while (start := self.after) < last:
                page = self._ledger.events(start, self._page_size)
                await deliver(page)
                if self.after == start:
                    self.move(page[-1][0])
                await asyncio.sleep(0)

    async def follow(self, deliver: Deliver) -> NoReturn:
        """Deliver each event as it is committed, and try again for as long as that fails."""
        failures = 0
        while True:
            committed = self._ledger.writer.committed
            try:
                await self.catch_up(deliver)
            except Exception as error:
                failures += 1
                self.problem = str(error) or type(error).__name__
                if failures == 1:
                    log.warning("%s is behind, and will catch up: %s", self.name, self.problem)
                await asyncio.sleep(backoff(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS))
            else:
                failures, self.problem = 0, None
                await committed.wait()
