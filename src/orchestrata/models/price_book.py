"""The prices of the models in use, each fetched once from a short-lived process."""

import asyncio
import logging
import subprocess
import time

import msgspec

from orchestrata.config.own_programs import answer_of
from orchestrata.config.settings import FREE
from orchestrata.models.grant import Route
from orchestrata.models.rates import Price, flat_price

_PROGRAM = "orchestrata.models.price_lookup"
_LOOKUP_SECONDS = 20
# Some prices depend on the date or the time of day.
_FRESH_SECONDS = 1800
_MAX_ENTRIES = 256

_log = logging.getLogger(__name__)
_decode_price = msgspec.json.Decoder(Price | None).decode


class PriceBook:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str, float], asyncio.Task[Price | None]] = {}
        self._processes = asyncio.Semaphore(2)

    def price_of(self, route: Route) -> asyncio.Future[Price | None]:
        """What is configured or was discovered comes before the price list."""
        own = FREE if route.free else route.facts.price
        if own is None:
            return self.price(route.base_url, route.model or "")
        known: asyncio.Future[Price | None] = asyncio.get_running_loop().create_future()
        known.set_result(flat_price(own))
        return known

    def price(self, base_url: str, model: str) -> asyncio.Future[Price | None]:
        """Start the look-up now, if it is needed. The result is None for an unknown model."""
        key = (base_url, model, time.time() // _FRESH_SECONDS)
        if key not in self._entries:
            if len(self._entries) >= _MAX_ENTRIES:
                self._entries = {k: task for k, task in self._entries.items() if not task.done()}
            self._entries[key] = asyncio.create_task(self._look_up(key))
        return asyncio.shield(self._entries[key])

    async def close(self) -> None:
        """Wait for the look-ups under way, so that no process is left behind."""
        await asyncio.gather(*self._entries.values())

    async def _look_up(self, key: tuple[str, str, float]) -> Price | None:
        try:
            async with self._processes:
                return await asyncio.to_thread(_run_lookup, *key[:2])
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as error:
            _log.warning("The price of %r could not be looked up: %s", key[1], error)
            del self._entries[key]
            return None


def _run_lookup(base_url: str, model: str) -> Price | None:
    query = msgspec.json.encode([base_url, model])
    output = answer_of(_PROGRAM, query, _LOOKUP_SECONDS)
    price: Price | None = _decode_price(output)
    return price
