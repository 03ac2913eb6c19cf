"""Charges a grant's calls to its budget."""

import asyncio
import logging

from msgspec.structs import replace

from orchestrata.domain.events import ModelCall
from orchestrata.domain.usage import Usage
from orchestrata.models.endpoints import Refused
from orchestrata.models.grant import Grant, refusal
from orchestrata.models.lease import Lease
from orchestrata.models.price_book import PriceBook
from orchestrata.models.rates import CEILING, STANDARD_TIER, Tokens

_log = logging.getLogger(__name__)


class Account:
    def __init__(self, grant: Grant, prices: PriceBook) -> None:
        self.lease = Lease()
        self.route = grant.routes[0]
        self._grant = grant
        self._prices = prices
        self._charges: set[asyncio.Task[None]] = set()

    def admit(self, model: str) -> None:
        """Refuse a metered call, or get its price ready while the provider works."""
        if reason := refusal(self._grant.budget.allowances()):
            if not self._grant.lasting:
                self.lease.stop(reason)
            raise Refused(402, reason)
        if self.lease.stopped.done() and not self._grant.lasting:
            raise Refused(402, "This run has been stopped.")
        self._prices.price_of(replace(self.route, model=self.route.model or model))

    async def charge(self, model: str, tier: str, tokens: Tokens, estimated: bool) -> None:
        """The charge is made even if the caller is cancelled meanwhile."""
        task = asyncio.create_task(self._charge(model, tier, tokens, estimated))
        self._charges.add(task)
        task.add_done_callback(self._charges.discard)
        await asyncio.shield(task)

    async def charge_reported(self, model: str, tokens: Tokens) -> None:
        """The next call cannot be refused, so the run is stopped as soon as it is at a limit."""
        await self.charge(model, STANDARD_TIER, tokens, estimated=True)
        if reason := refusal(self._grant.budget.allowances()):
            self.lease.stop(reason)

    async def settle(self) -> None:
        """Wait for the charges under way."""
        if self._charges:
            await asyncio.wait(self._charges)

    async def _charge(self, model: str, tier: str, tokens: Tokens, estimated: bool) -> None:
        price = await self._prices.price_of(replace(self.route, model=model))
        usd = price.usd(tokens, tier) if price else None
        usage = Usage(tokens.uncached_input, tokens.output, tokens.cache_read, usd)
        charged_usd = CEILING.usd(tokens) if usd is None else usd
        call = ModelCall(self.route.provider, model, usage, charged_usd, estimated)
        try:
            await self._grant.budget.charge(call)
        except Exception as error:
            _log.exception("A model call of %s could not be charged", self._grant.owner)
            self.lease.stop(f"Spending could not be recorded, so no limit would hold: {error}")
