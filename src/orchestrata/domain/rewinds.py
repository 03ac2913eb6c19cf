"""Noticing that the clock has been set back, so that no wait for a time of day grows by that."""

import time

_JITTER_SECONDS = 1


class Rewinds:
    def __init__(self) -> None:
        self._lead = _lead()

    def seconds(self) -> float:
        """By how much it has gone back since this was last asked. Sleep only puts it forward."""
        before, self._lead = self._lead, _lead()
        return back if (back := before - self._lead) > _JITTER_SECONDS else 0


def _lead() -> float:
    return time.time() - time.monotonic()
