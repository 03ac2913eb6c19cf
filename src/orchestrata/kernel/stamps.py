"""Identifiers and timestamps."""

import os
from collections.abc import Callable
from datetime import UTC, datetime


def new_id(prefix: str, length: int = 10, taken: Callable[[str], object] = lambda _: False) -> str:
    while taken(name := f"{prefix}_{os.urandom(length // 2).hex()}"):
        pass
    return name


def now() -> str:
    return _stamp(datetime.now(UTC))


def start_of_today() -> str:
    """The last midnight on this machine's clock."""
    return _stamp(datetime.now().replace(hour=0, minute=0, second=0, microsecond=0))


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
