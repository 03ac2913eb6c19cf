"""How each route is faring, for all who use it. Cheap to import, unlike the gateway."""

import asyncio
import collections
import contextlib
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from msgspec import Struct

from orchestrata.domain.backoff import backoff
from orchestrata.domain.records import Quota
from orchestrata.domain.rewinds import Rewinds
from orchestrata.models.grant import Route
from orchestrata.models.trouble import SHORT_SECONDS, Kind, Trouble

STRIKES_TO_OPEN = 3
FIRST_REST_SECONDS = 5.0
FIRST_BACKOFF_SECONDS = 1.0
MAX_LIMITS_IN_A_ROW = 5
LONGEST_REST_SECONDS = 300

# The event loop's clock stands still while the machine sleeps.
_LONGEST_NAP_SECONDS = 60
_LATEST_WEIGHT = 0.3


class Hold(Struct, frozen=True):
    """No call goes to the route before `until`."""

    kind: Kind
    until: float
    reason: str


class _Breaker(Struct):
    """`strikes` counts failures in a row. Calls that were under way together count as one."""

    strikes: int = 0
    struck_at: float = 0
    reason: str = ""
    hold: Hold | None = None
    first_byte_seconds: float | None = None


class Health:
    """Exhausted quotas are handed to `store`, and come back as `quotas` in the next daemon."""

    def __init__(
        self, quotas: Iterable[Quota] = (), store: Callable[[Quota], object] = lambda quota: None
    ) -> None:
        self.resets = 0
        self._store = store
        self._rewinds = Rewinds()
        self._breakers = collections.defaultdict[str, _Breaker](_Breaker)
        self._waiters: set[asyncio.Future[None]] = set()
        self._load = collections.Counter[str]()
        self._turns = collections.Counter[tuple[str, ...]]()
        for quota in quotas:
            self._breakers[quota.id].hold = Hold("quota", quota.until, quota.reason)

    def _now(self) -> float:
        """If the clock has been set back, so is each rest."""
        if back := self._rewinds.seconds():
            for breaker in self._breakers.values():
                breaker.struck_at -= back
                if hold := breaker.hold:
                    breaker.hold = Hold(hold.kind, hold.until - back, hold.reason)
        return time.time()

    def hold(self, route: Route) -> Hold | None:
        now = self._now()
        holds = (self._breakers[key].hold for key in (route.account, key_of(route)))
        return max((h for h in holds if h and h.until > now), key=lambda h: h.until, default=None)

    def last_failure(self, route: Route) -> str:
        hold = self.hold(route)
        return hold.reason if hold else self._breakers[key_of(route)].reason

    def outage(self, routes: Sequence[Route], *, reasons: bool = True) -> str:
        """Each route, with what is wrong and when it will be tried again."""
        sentences = []
        for route in routes:
            hold = self.hold(route)
            again = when(hold.until) if hold else "at the next call"
            if reasons:
                sentences.append(self.last_failure(route))
            sentences.append(f"{route} will be tried again {again}.")
        return " ".join(sentences)

    def trying(self, route: Route) -> float:
        """Returns the time. While one call tries an open breaker, the others keep away."""
        breaker, now = self._breakers[key_of(route)], self._now()
        if breaker.hold and breaker.hold.kind == "fault":
            breaker.hold = Hold("fault", now + _rest(breaker.strikes), breaker.reason)
        return now

    def answered(self, route: Route, started: float, first_byte_seconds: float | None) -> None:
        breaker = self._breakers[key_of(route)]
        if first_byte_seconds is not None:
            known = breaker.first_byte_seconds or first_byte_seconds
            breaker.first_byte_seconds = known + (first_byte_seconds - known) * _LATEST_WEIGHT
        if breaker.strikes and started >= breaker.struck_at:
            breaker.strikes, breaker.hold = 0, None
            self.wake()

    def failed(self, route: Route, started: float, trouble: Trouble) -> None:
        breaker, now = self._breakers[key_of(route)], self._now()
        if started >= breaker.struck_at:
            breaker.strikes, breaker.struck_at = breaker.strikes + 1, now
        breaker.reason = trouble.reason
        hold = _hold_for(trouble, breaker.strikes, now)
        key = route.account if trouble.whole else key_of(route)
        standing = self._breakers[key].hold
        if hold and not (standing and standing.until >= hold.until):
            self._breakers[key].hold = hold
            if hold.kind == "quota" or (hold.kind == "limit" and trouble.until):
                self._store(Quota(key, hold.until, hold.reason))
            if hold.kind in ("quota", "dry", "key"):
                breaker.strikes = 0

    def rest_if_failing(self, routes: Sequence[Route], since: float) -> bool:
        """If every route is held or has failed since then, see that each is held."""
        loose = [self._breakers[key_of(route)] for route in routes if not self.hold(route)]
        if not all(breaker.strikes and breaker.struck_at >= since for breaker in loose):
            return False
        for breaker in loose:
            breaker.hold = Hold("fault", self._now() + _rest(breaker.strikes), breaker.reason)
        return True

    def give_another_chance(self, routes: Iterable[Route]) -> None:
        """Whoever starts a task may just have added credit, and only a call can tell."""
        for key in (key for route in routes for key in (route.account, key_of(route))):
            if (hold := self._breakers[key].hold) and hold.kind in ("dry", "key"):
                del self._breakers[key]

    def reset(self) -> list[str]:
        """Forget every failure. Returns the reasons of the holds that this lifts."""
        now = self._now()
        held = {k: b.hold for k, b in self._breakers.items() if b.hold and b.hold.until > now}
        for key in held:
            self._store(Quota(key, 0, ""))
        self._breakers.clear()
        self.resets += 1
        self.wake()
        return [hold.reason for hold in held.values()]

    async def wait(self, until: float) -> None:
        """Returns at that time, or sooner if a route may have come back."""
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(until - time.time(), _LONGEST_NAP_SECONDS)):
                    await waiter
        finally:
            self._waiters.discard(waiter)

    def first_byte_seconds(self, route: Route) -> float | None:
        return self._breakers[key_of(route)].first_byte_seconds

    def load(self, route: Route) -> int:
        return self._load[key_of(route)]

    def add_load(self, route: Route, change: int) -> None:
        self._load[key_of(route)] += change

    def next_turn(self, routes: Sequence[Route]) -> int:
        circle = tuple(map(key_of, routes))
        self._turns[circle] += 1
        return (self._turns[circle] - 1) % len(routes)

    def wake(self) -> None:
        """Have all who wait look again."""
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)


def _hold_for(trouble: Trouble, strikes: int, now: float) -> Hold | None:
    kind, reason, stated = trouble.kind, trouble.reason, trouble.until or 0
    if kind == "limit" and strikes > MAX_LIMITS_IN_A_ROW:
        kind, stated = "quota" if stated else "dry", 0
    match kind:
        case "fault" if stated > now + SHORT_SECONDS or strikes >= STRIKES_TO_OPEN:
            return Hold(kind, max(stated, now + _rest(strikes)), reason)
        case "fault":
            return Hold(kind, stated, reason) if stated else None
        case "limit":
            pause = backoff(strikes, FIRST_BACKOFF_SECONDS, LONGEST_REST_SECONDS)
            return Hold(kind, max(stated, now + pause), reason)
        case _:
            return Hold(kind, stated or now + LONGEST_REST_SECONDS, reason)


def _rest(strikes: int) -> float:
    return backoff(strikes - STRIKES_TO_OPEN + 1, FIRST_REST_SECONDS, LONGEST_REST_SECONDS)


def key_of(route: Route) -> str:
    return f"{route.account}/{route.model or route.usual_model}"


def when(moment: float) -> str:
    """On this machine's clock."""
    local = datetime.fromtimestamp(moment + 0.999).astimezone()
    day = "" if local.date() == datetime.now().date() else f"on {local:%Y-%m-%d} "
    return f"{day}at {local:%H:%M:%S %Z}"
