"""Noticing that the clock was set back, which would lengthen a wait for a time of day."""

import time

_JITTER_SECONDS = 1


class Rewinds:
    def __init__(self) -> None:
        self._lead = _lead()

    def seconds(self) -> float:
        """How far it was set back since the last call. A suspend only moves it forward."""
        before, self._lead = self._lead, _lead()
        return back if (back := before - self._lead) > _JITTER_SECONDS else 0


def _lead() -> float:
    return time.time() - time.monotonic()
