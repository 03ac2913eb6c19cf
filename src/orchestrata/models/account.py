"""Charges a grant's calls to its budget."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from orchestrata.domain.events import Delayed, ModelCall
from orchestrata.domain.underway import Calling, Over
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

Note = Callable[[Calling | Over], object]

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
        note: Note,
    ) -> None:
        self._note = note
        self._owed: set[str] = set()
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

    def owe(self, route: Route, tier: str, tokens: Tokens) -> str:
        """Note what a call is to cost, should the daemon not live to read its reply."""
        self._owed.add(debt := f"call_{secrets.token_hex(8)}")

        def note(found: asyncio.Future[Price | None]) -> None:
            price = found.result() if found.done() and not found.cancelled() else None
            if debt in self._owed:
                self._note(Calling(debt, self.grant.owner, _call(route, price, tier, tokens, True)))

        note(found := self._prices.price_of(route))
        if not found.done():
            found.add_done_callback(note)
        return debt

    def clear(self, debt: str | None) -> None:
        if debt in self._owed:
            self._owed.remove(debt)
            self._note(Over(debt))

    async def charge(
        self,
        route: Route,
        tier: str,
        tokens: Tokens,
        estimated: bool,
        debt: str | None = None,
        seconds: float | None = None,
    ) -> None:
        """The charge is made even if the caller is cancelled meanwhile."""
        task = asyncio.create_task(self._charge(route, tier, tokens, estimated, debt, seconds))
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

    async def _charge(
        self,
        route: Route,
        tier: str,
        tokens: Tokens,
        estimated: bool,
        debt: str | None,
        seconds: float | None,
    ) -> None:
        call = _call(route, await self._prices.price_of(route), tier, tokens, estimated)
        largest = self._largest
        self._largest = Reservation(
            max(largest.tokens, call.usage.tokens), max(largest.usd, call.charged_usd)
        )
        # With nothing awaited between them, the two are committed together.
        self.clear(debt)
        try:
            await self.grant.budget.charge(replace(call, seconds=seconds))
        except Exception as error:
            _log.exception("A model call of %s could not be charged", self.grant.owner)
            self.stop(f"Spending could not be recorded, so no limit would hold: {error}")


def _call(route: Route, price: Price | None, tier: str, tokens: Tokens, guess: bool) -> ModelCall:
    usd = price.usd(tokens, tier) if price else None
    usage = Usage(tokens.uncached_input, tokens.output, tokens.cache_read, usd)
    charged_usd = CEILING.usd(tokens) if usd is None else usd
    return ModelCall(route.provider, route.model or "", usage, charged_usd, guess)
