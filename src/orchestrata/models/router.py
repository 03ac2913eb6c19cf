"""Chooses among one grant's routes."""

import math
from collections.abc import Collection

from orchestrata.domain.events import Fallback
from orchestrata.models.grant import Grant, Route
from orchestrata.models.health import Health
from orchestrata.models.price_book import PriceBook
from orchestrata.models.rates import STANDARD_TIER, Tokens

_TYPICAL_CALL = Tokens(input=3000, output=1000)


class Router:
    """A run ranks its routes once, and then keeps to one while that works: the prompt cache is
    there. A lasting grant has many conversations, and ranks them for each call.
    """

    def __init__(self, grant: Grant, health: Health, prices: PriceBook) -> None:
        self.routes = [r for r in grant.routes if (r.model and r.free) or not grant.free_only]
        self._grant = grant
        self._health = health
        self._prices = prices
        self._ranked: list[Route] = []
        self._kept: Route | None = None
        self._stumbled: Route | None = None

    async def ranked(self) -> list[Route]:
        """The first is the one that a call should get, if all is well."""
        if self._grant.lasting or not self._ranked:
            self._ranked = await self._rank() if len(self.routes) > 1 else self.routes
        return sorted(self._ranked, key=lambda route: route is not self._kept)

    def pick(self, ranked: list[Route], tried: Collection[Route]) -> Route | None:
        usable = (r for r in ranked if r not in tried and not self._health.hold(r))
        return min(usable, key=lambda route: route is self._stumbled, default=None)

    def take(self, route: Route, instead_of: Route) -> None:
        # A call beside this one may have made the same move, and told of it.
        if route is not instead_of and route is not self._kept:
            reason = self._health.last_failure(instead_of)
            self._grant.tell(Fallback(str(instead_of), str(route), reason))
        self._stumbled = None
        if not self._grant.lasting and route is not self._kept:
            self.leave()
            self._kept = route
            self._health.add_load(route, 1)

    def stumbled(self, route: Route) -> None:
        """Its reply broke after the first byte. The client's retry goes elsewhere, if it can."""
        self._stumbled = route

    def leave(self) -> None:
        if self._kept:
            self._health.add_load(self._kept, -1)
        self._kept = None

    async def _rank(self) -> list[Route]:
        """Ties stay in the order that they were written."""
        routes, health = self.routes, self._health
        match self._grant.strategy:
            case "priority":
                return routes
            case "cheapest":
                prices = [self._prices.price_of(route) for route in routes]
                known = [await price for price in prices]
                marks = [p.usd(_TYPICAL_CALL, STANDARD_TIER) if p else math.inf for p in known]
            case "fastest":
                # One that has not been timed comes first, so that it is.
                marks = [health.first_byte_seconds(route) or 0 for route in routes]
            case "best_quality":
                marks = [-(route.facts.quality or 0) for route in routes]
            case "round_robin":
                turn = health.next_turn(routes)
                return routes[turn:] + routes[:turn]
            case "least_loaded":
                marks = [health.load(route) for route in routes]
        return [routes[place] for place in sorted(range(len(routes)), key=marks.__getitem__)]
