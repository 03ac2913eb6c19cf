"""Spending that belongs to no task, and the daily limits, which cover all spending."""

import asyncio

from orchestrata.config.settings import Limits
from orchestrata.domain.events import Delayed, Event, Fallback, ModelCall, Payload
from orchestrata.ledger.ledger import Ledger
from orchestrata.ledger.stamps import now, start_of_today
from orchestrata.models.grant import Allowance


class OwnerBudget:
    """For FreeAuto, probes and the like. Its events have no task, and `owner` as their agent."""

    def __init__(self, ledger: Ledger, owner: str, limits: Limits) -> None:
        self.owner = owner
        self._ledger = ledger
        self._limits = limits

    def allowances(self) -> list[Allowance]:
        return todays_allowances(self._ledger, self._limits)

    async def charge(self, call: ModelCall) -> None:
        await self.record(call)

    def record(self, payload: ModelCall | Fallback | Delayed) -> asyncio.Future[None]:
        return self._ledger.writer.write(event_of(self.owner, payload))


def event_of(owner: str, payload: Payload) -> Event[Payload]:
    """An event that has no task."""
    return Event(
        ts=now(),
        project="",
        session_id="",
        task_id="",
        run_id=None,
        volk=owner,
        driver="gateway",
        stage="execute",
        kind=payload.kind,
        payload=payload,
    )


def todays_allowances(ledger: Ledger, limits: Limits) -> list[Allowance]:
    tokens, usd = ledger.spent_since(start_of_today())
    return [
        Allowance(
            "today",
            "usd",
            limits.usd_per_day - usd,
            f"Today's calls have cost ${usd:.4g}, and the limit is ${limits.usd_per_day:g}. "
            "Raise `limits.usd_per_day`, or resume tomorrow.",
        ),
        Allowance(
            "today",
            "tokens",
            limits.tokens_per_day - tokens,
            f"Today's calls have used {tokens:,} tokens, and the limit is "
            f"{limits.tokens_per_day:,}. Raise `limits.tokens_per_day`, or resume tomorrow.",
        ),
    ]
