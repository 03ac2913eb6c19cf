"""The arithmetic of prices."""

from msgspec import Struct
from msgspec.structs import astuple

from orchestrata.config.settings import ModelPrice

STANDARD_TIER = ""
MAX_TOKENS = 2**40


class Tokens(Struct, frozen=True):
    """A call's tokens, by the rate that they are billed at. No token is in two fields."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    @classmethod
    def reported(cls, *counts: int | None) -> "Tokens":
        """From a harness's own counts. One below zero would take back what had been spent."""
        return cls(*(min(max(count or 0, 0), MAX_TOKENS) for count in counts))

    @property
    def uncached_input(self) -> int:
        return self.input + self.cache_write + self.cache_write_1h

    @property
    def all_input(self) -> int:
        return self.uncached_input + self.cache_read

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def beyond(self, other: "Tokens") -> "Tokens":
        return Tokens(*(max(a - b, 0) for a, b in zip(astuple(self), astuple(other), strict=True)))


class Rates(Struct, frozen=True):
    """Dollars for a million tokens, in a call with at least `from_input` tokens of input."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    from_input: int = 0

    def usd(self, tokens: Tokens) -> float:
        microdollars = (
            tokens.input * self.input
            + tokens.output * self.output
            + tokens.cache_read * self.cache_read
            + tokens.cache_write * self.cache_write
            + tokens.cache_write_1h * self.cache_write_1h
        )
        return round(microdollars / 1e6, 9)


class Price(Struct, frozen=True):
    """One model's rates for each service tier, in rising order of `from_input`."""

    tiers: dict[str, list[Rates]]

    def usd(self, tokens: Tokens, tier: str) -> float:
        bands = self.tiers.get(tier, self.tiers[STANDARD_TIER])
        return [rates for rates in bands if rates.from_input <= tokens.all_input][-1].usd(tokens)


def flat_price(own: ModelPrice) -> Price:
    read = own.input if own.cache_read is None else own.cache_read
    write = own.input if own.cache_write is None else own.cache_write
    return Price({STANDARD_TIER: [Rates(own.input, own.output, read, write, write)]})


# What limits count for a model whose price is unknown.
CEILING = Rates(input=15, output=75, cache_read=1.5, cache_write=18.75, cache_write_1h=30)
