"""What model calls cost."""

from typing import Literal

from msgspec import Struct

Api = Literal["anthropic", "openai", "gemini"]
Strategy = Literal["priority", "cheapest", "fastest", "best_quality", "round_robin", "least_loaded"]


class Usage(Struct, frozen=True):
    """Tokens and money.

    `input_tokens` is the input that was not read from the provider's cache, so it includes cache
    writes. `usd` is None when the price of any call is unknown.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    usd: float | None = 0.0

    @property
    def tokens(self) -> int:
        """What counts against a token limit."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            None if self.usd is None or other.usd is None else round(self.usd + other.usd, 9),
        )
