"""Charges a grant's calls to its budget."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from msgspec.structs import replace

from orchestrata.domain.events import Delayed, ModelCall
from orchestrata.domain.usage import Usage
from orchestrata.models.endpoints import Refused
from orchestrata.models.grant import Allowance, Grant, Route, binding, refusal
from orchestrata.models.health import Health
from orchestrata.models.lease import Lease
from orchestrata.models.price_book import PriceBook
from orchestrata.models.rates import CEILING, STANDARD_TIER, Price, Tokens
from orchestrata.models.request import ModelRequest
from orchestrata.models.reservations import Reservation, Reservations
from orchestrata.models.router import Router
from orchestrata.models.sanitiser.sanitiser import Sanitiser

_QUIET_SECONDS = 5
_TAKING_TURNS = "Calls under way may use up what is left of a limit, so it goes after them."

_log = logging.getLogger(__name__)


class Account:
    """Each `route` that its methods take has the model that is really called."""

    def __init__(
        self,
        grant: Grant,
        prices: PriceBook,
        health: Health,
        reservations: Reservations,
        sanitiser: Sanitiser,
    ) -> None:
        self.grant = grant
        self.sanitiser = sanitiser
        self.lease = Lease()
        self.router = Router(grant, health, prices)
        self._prices = prices
        self._reservations = reservations
        self._charges: set[asyncio.Task[None]] = set()
        self._largest = Reservation(0, 0)
        self._last_delay = ""

    def stop(self, reason: str, *, exhausted: bool = False) -> None:
        self.lease.last_error = reason if self.grant.lasting else self.lease.last_error
        if not self.grant.lasting:
            self.lease.stop(reason, exhausted=exhausted)

    def delayed(self, reason: str) -> None:
        """Calls that wait for the same thing tell of it once."""
        if reason != self._last_delay:
            self._last_delay = reason
            self.grant.tell(Delayed(reason))

    @contextlib.asynccontextmanager
    async def reserved(self, route: Route, request: ModelRequest) -> AsyncIterator[None]:
        """Refuse a metered call, or hold what it may cost until it has been charged."""
        most, price = request.most_tokens(), self._prices.price_of(route)
        held = Reservation(max(most.uncached_input + most.output, self._largest.tokens), 0)

        def most_usd(known: Price | None) -> float:
            usd = known.usd(most, request.tier) if known else CEILING.usd(most)
            return usd and max(usd, self._largest.usd)

        def priced(found: asyncio.Future[Price | None]) -> None:
            if not found.cancelled():
                self._reservations.reprice(held, most_usd(found.result()))

        # The first call does not wait for its price to be looked up.
        held.usd = most_usd(price.result() if price.done() else None)
        if not price.done():
            price.add_done_callback(priced)
        try:
            if reason := await self._take(held, route):
                self.stop(reason)
                raise Refused(402, reason)
            if self.lease.stopped.done():
                raise Refused(402, "This run has been stopped.")
            yield
        finally:
            # A charge outlives the cancellation of its call.
            under_way = asyncio.gather(*self._charges)
            under_way.add_done_callback(lambda _: self._reservations.release(held))

    async def charge(self, route: Route, tier: str, tokens: Tokens, estimated: bool) -> None:
        """The charge is made even if the caller is cancelled meanwhile."""
        task = asyncio.create_task(self._charge(route, tier, tokens, estimated))
        self._charges.add(task)
        task.add_done_callback(self._charges.discard)
        await asyncio.shield(task)

    async def charge_reported(self, model: str, tokens: Tokens) -> None:
        """The next call cannot be refused, so the run is stopped as soon as it is at a limit."""
        route = replace(self.grant.routes[0], model=model)
        await self.charge(route, STANDARD_TIER, tokens, estimated=True)
        if reason := refusal(self.grant.budget.allowances()):
            self.stop(reason)

    async def settle(self) -> None:
        """Wait for the charges under way. No call may follow."""
        self.router.leave()
        if self._charges:
            await asyncio.wait(self._charges)

    async def _take(self, held: Reservation, route: Route) -> str | None:
        def allowances() -> list[Allowance]:
            return binding(self.grant.budget.allowances(), free=route.free)

        notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self.delayed, _TAKING_TURNS)
        try:
            return await self._reservations.take(held, allowances)
        finally:
            notice.cancel()

    async def _charge(self, route: Route, tier: str, tokens: Tokens, estimated: bool) -> None:
        price = await self._prices.price_of(route)
        usd = price.usd(tokens, tier) if price else None
        usage = Usage(tokens.uncached_input, tokens.output, tokens.cache_read, usd)
        charged_usd = CEILING.usd(tokens) if usd is None else usd
        largest = self._largest
        self._largest = Reservation(
            max(largest.tokens, usage.tokens), max(largest.usd, charged_usd)
        )
        call = ModelCall(route.provider, route.model or "", usage, charged_usd, estimated)
        try:
            await self.grant.budget.charge(call)
        except Exception as error:
            _log.exception("A model call of %s could not be charged", self.grant.owner)
            self.stop(f"Spending could not be recorded, so no limit would hold: {error}")
