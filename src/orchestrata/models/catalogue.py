"""What discovery has found out about models. It is a cache: without it, nothing is known."""

import logging
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrata.config.private_files import write_private
from orchestrata.config.settings import FREE, ModelFacts, ModelPrice
from orchestrata.domain.discovery import Probe

_FILE = "catalogue.json"

_log = logging.getLogger(__name__)


class Entry(Struct, frozen=True, kw_only=True):
    """It holds for whichever provider has that `base_url`.

    `price` is the provider's own word. `score` is from 0 to 1, and None for a model that has not
    been probed. Only a free model with a score above 0 becomes a role's default.
    """

    provider: str
    base_url: str
    model: str
    free: bool = False
    price: ModelPrice | None = None
    score: float | None = None
    window: int | None = None
    probe: Probe | None = None

    @property
    def known_price(self) -> ModelPrice | None:
        """A model that is not free, though its tokens are, is billed in some unknown way."""
        priced = self.price and (self.price.input > 0 or self.price.output > 0)
        return FREE if self.free else self.price if priced else None


def read(state: Path) -> list[Entry]:
    try:
        return msgspec.json.decode((state / _FILE).read_bytes(), type=list[Entry])
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError) as error:
        _log.warning("%s is not used: %s", state / _FILE, error)
        return []


def write(state: Path, entries: Iterable[Entry]) -> None:
    write_private(state / _FILE, msgspec.json.encode(list(entries)))


def facts(state: Path) -> dict[str, dict[str, ModelFacts]]:
    """In the shape of `Configuration.discovered`."""
    found: dict[str, dict[str, ModelFacts]] = {}
    for entry in read(state):
        known = ModelFacts(entry.known_price, entry.score, entry.window)
        found.setdefault(entry.base_url, {})[entry.model] = known
    return found
