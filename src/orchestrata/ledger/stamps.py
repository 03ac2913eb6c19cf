"""Identifiers and timestamps."""

import os
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

_OURS = re.compile(r"(tsk|trial|check|draft|[0-9a-f]{32})_[0-9a-f]{6,}|[0-9a-f]{64}")


def new_id(prefix: str, length: int = 10, taken: Callable[[str], object] = lambda _: False) -> str:
    while taken(name := f"{prefix}_{os.urandom(length // 2).hex()}"):
        pass
    return name


def now() -> str:
    return _stamp(datetime.now(UTC))


def stamp_of(seconds: float) -> str:
    return _stamp(datetime.fromtimestamp(seconds, UTC))


def ago(seconds: float) -> str:
    return stamp_of(max(time.time() - seconds, 0))


def start_of_today(days_back: int = 0) -> str:
    """The last midnight on this machine's clock, or an earlier one."""
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    return _stamp(midnight - timedelta(days_back))


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def named_by_us(folder: Path) -> list[Path]:
    """The entries that we made, and so may remove. The state folder may hold a user's files."""
    return [each for each in folder.iterdir() if _OURS.fullmatch(each.name)]
