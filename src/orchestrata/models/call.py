"""One call, tried on its grant's routes in turn until a reply begins."""

import functools
import math
import time

from orchestrata.models import web
from orchestrata.models.endpoints import Refused, error_response
from orchestrata.models.errand import Errand
from orchestrata.models.grant import Route
from orchestrata.models.relay import Relay, RouteFailed
from orchestrata.models.trouble import Trouble, is_too_long


class TooLong(Refused):
    """The provider finds `body` too long, though the grant had fitted it to the route."""

    def __init__(self, route: Route, body: bytes, reason: str) -> None:
        super().__init__(400, reason, "context_length_exceeded")
        self.route = route
        self.body = body


class Call:
    """A rate limit is waited out here. After a fault on every route, retrying is the harness's."""

    def __init__(self, errand: Errand) -> None:
        self._errand = errand
        self._account = errand.account
        self._router = errand.account.router
        self._health = errand.health
        self._patience = errand.account.grant.patience_seconds
        self._faulted: list[Route] = []
        self._last: RouteFailed | None = None

    async def run(self) -> web.StreamResponse:
        if not (ranked := await self._router.ranked()):
            self._account.stop(reason := "Only free models may be called, and there is none.")
            raise Refused(402, reason)
        if not self._errand.endpoint.metered:
            return await self._unmetered(ranked[0])
        previous, deadline = ranked[0], time.time() + self._patience
        while True:
            if route := self._router.pick(ranked, self._faulted):
                self._router.take(route, instead_of=previous)
                previous = route
                if (response := await self._try(route)) is not None:
                    return response
            elif (soonest := self._soonest(ranked)) <= deadline:
                self._account.delayed(self._health.outage(ranked))
                await self._health.wait(soonest)
            else:
                return self._give_up(ranked)
            self._require_caller()

    def _require_caller(self) -> None:
        if self._errand.incoming.transport is None:
            raise Refused(400, "The request was abandoned.")

    async def _unmetered(self, route: Route) -> web.StreamResponse:
        try:
            relay = Relay(self._errand, route)
            return await relay.run(await relay.outgoing())
        except RouteFailed as failed:
            return failed.response

    async def _try(self, route: Route) -> web.StreamResponse | None:
        errand, health = self._errand, self._health
        lasting = int(self._account.grant.lasting)
        has_backup = self._router.pick(self._router.routes, [route, *self._faulted])
        relay = Relay(errand, route, has_backup=bool(has_backup))
        health.add_load(route, lasting)
        try:
            # First, as fitting it may take calls that would wait for this one's reservation.
            body = await relay.outgoing()
            async with self._account.reserved(errand.as_called(route), errand.request):
                self._require_caller()
                if health.hold(route):
                    return None
                started = health.trying(route)
                return await relay.run(body, functools.partial(self._concluded, route, started))
        except RouteFailed as failed:
            if failed.trouble.kind == "request":
                health.answered(route, started, None)
                if self._account.grant.fit and is_too_long(failed.trouble.reason):
                    raise TooLong(route, body, failed.trouble.reason) from None
                return failed.response
            health.failed(route, started, failed.trouble)
            self._last = failed
            if failed.trouble.kind == "fault":
                self._faulted.append(route)
            return None
        finally:
            health.add_load(route, -lasting)

    def _concluded(self, route: Route, started: float, outcome: Trouble | float) -> None:
        if not isinstance(outcome, Trouble):
            self._health.answered(route, started, outcome)
        elif outcome.kind != "request":
            self._health.failed(route, started, outcome)
            self._router.stumbled(route)
            routes = self._router.routes
            if outcome.kind != "fault" and self._soonest(routes) > time.time() + self._patience:
                self._stop_if_hopeless(routes)

    def _soonest(self, routes: list[Route]) -> float:
        """When a route may next be tried. A quota is not waited for while a harness is up."""
        holds = [self._health.hold(route) for route in routes if route not in self._faulted]
        ends = (
            0 if not h else h.until if h.kind in ("limit", "fault") else math.inf for h in holds
        )
        return min(ends, default=math.inf)

    def _stop_if_hopeless(self, routes: list[Route]) -> int:
        """Returns the status that says why no route will do."""
        holds = [self._health.hold(route) for route in routes]
        kinds = {hold.kind if hold else "fault" for hold in holds}
        reason = self._health.outage(routes)
        if kinds == {"key"}:
            self._account.stop(" ".join(dict.fromkeys(map(self._health.last_failure, routes))))
            return 401
        if all(holds) and ("fault" not in kinds or self._account.grant.free_only):
            self._account.stop(reason, exhausted=True)
        elif len(routes) > 1 or not self._last:
            self._account.lease.last_error = f"Every route is down. {reason}"
        return 503 if "fault" in kinds else 429

    def _give_up(self, routes: list[Route]) -> web.Response:
        status = self._stop_if_hopeless(routes)
        if status == 401:
            raise Refused(401, "The provider rejected the API key.")
        if len(routes) == 1 and self._last and not self._account.grant.lasting:
            return self._last.response
        # Why a provider could not be reached is not for a sandbox: it can name the user's proxy.
        outage = self._health.outage(routes, reasons=self._account.grant.lasting)
        response = error_response(routes[0].api, Refused(status, f"Every route is down. {outage}"))
        ends = [hold.until if (hold := self._health.hold(route)) else 0 for route in routes]
        if (seconds := math.ceil(min(ends) - time.time())) > 0:
            response.headers["Retry-After"] = str(seconds)
        return response
