"""A program that prints one model's price, given `[base_url, model]` as JSON on its input.

genai-prices takes about 20 MB that a process never gives back, so the daemon does not import it.
"""

import contextlib
import gc
import os
import sys
from datetime import UTC, datetime

import genai_prices
import msgspec
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from orchestrata.models.rates import STANDARD_TIER, Price, Rates


def look_up(base_url: str, name: str) -> Price | None:
    """An address that the price list does not know is taken for a proxy to the model's maker."""
    for url in (base_url, None):
        with contextlib.suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(), name, provider_api_url=url)
            price = _price(found.model)
            # The list has no rates for a model that is billed by something other than tokens.
            priced = price.tiers[STANDARD_TIER][0].input or name.endswith(":free")
            return price if priced else None
    return None


def _price(model: ModelInfo) -> Price:
    now = datetime.now(UTC)
    tiers = {STANDARD_TIER: _bands(model.get_prices(now))}
    for variant in model.price_variants or ():
        if tier := variant.when.get("service_tier") or variant.when.get("speed"):
            tiers[tier] = _bands(model.get_prices(now, variant.when))
    return Price(tiers)


def _bands(prices: ModelPrice) -> list[Rates]:
    stepped = [price for price in vars(prices).values() if isinstance(price, TieredPrices)]
    starts = {0} | {step.start + 1 for price in stepped for step in price.tiers}
    return [_rates(prices, start) for start in sorted(starts)]


def _rates(prices: ModelPrice, from_input: int) -> Rates:
    def rate(unit: str, otherwise: float) -> float:
        price = getattr(prices, f"{unit}_mtok")
        if isinstance(price, TieredPrices):
            price = [price.base, *(s.price for s in price.tiers if s.start < from_input)][-1]
        return otherwise if price is None else float(price)

    plain = rate("input", 0)
    write = rate("cache_write", plain)
    return Rates(
        input=plain,
        output=rate("output", 0),
        cache_read=rate("cache_read", plain),
        cache_write=rate("cache_write_5m", write),
        cache_write_1h=rate("cache_write_1h", write),
        from_input=from_input,
    )


if __name__ == "__main__":
    # The list is many objects, none of them garbage.
    gc.disable()
    query = msgspec.json.decode(sys.stdin.buffer.read(), type=tuple[str, str])
    sys.stdout.buffer.write(msgspec.json.encode(look_up(*query)))
    sys.stdout.flush()
    os._exit(0)
