"""The one rule for how long to wait before trying again."""

import math
import time
from collections.abc import Iterator


def backoff(failures: int, first: float, longest: float) -> float:
    """`first` after one failure, and twice as long after each further one."""
    return min(first * 2.0 ** min(max(failures - 1, 0), 32), longest)


def pauses(first: float, longest: float, settled: float = math.inf) -> Iterator[float]:
    """The pause after each failure in turn. A try that lasted `settled` seconds starts it over."""
    failures = 1
    while True:
        pause = backoff(failures, first, longest)
        tried_at = time.monotonic() + pause
        yield pause
        failures = 1 if time.monotonic() - tried_at > settled else failures + 1
