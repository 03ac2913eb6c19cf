"""Sets aside the most that each call can cost, so that parallel calls cannot all pass a limit.

A call that would fit only if those under way turn out cheap waits for them. It is refused only for
what has really been spent, so a high estimate costs time and never ends a task.
"""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Struct

from orchestrata.models.grant import Allowance, refusal


class Reservation(Struct, eq=False):
    tokens: int
    usd: float
    scopes: frozenset[str] = frozenset()


class Reservations:
    def __init__(self) -> None:
        self._held: set[Reservation] = set()
        self._freed = asyncio.Event()

    async def take(
        self, wanted: Reservation, allowances: Callable[[], Sequence[Allowance]]
    ) -> str | None:
        """None once it is held, or else the reason why the call may not be made."""
        while not (reason := refusal(current := allowances())):
            if all(each.left > self._set_aside(each) for each in current):
                wanted.scopes = frozenset(each.scope for each in current)
                self._held.add(wanted)
                return None
            await self._freed.wait()
        return reason

    def reprice(self, reservation: Reservation, usd: float) -> None:
        reservation.usd = usd
        self._wake()

    def release(self, reservation: Reservation) -> None:
        """After its call has been charged."""
        self._held.discard(reservation)
        self._wake()

    def _set_aside(self, allowance: Allowance) -> float:
        sharing = (each for each in self._held if allowance.scope in each.scopes)
        return sum(each.usd if allowance.unit == "usd" else each.tokens for each in sharing)

    def _wake(self) -> None:
        freed, self._freed = self._freed, asyncio.Event()
        freed.set()
