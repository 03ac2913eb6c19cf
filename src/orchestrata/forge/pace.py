"""Keeping within GitHub's primary and secondary rate limits."""

import asyncio
import collections
import time
from collections.abc import Mapping

from orchestrata.domain.backoff import backoff
from orchestrata.domain.rewinds import Rewinds
from orchestrata.forge.errors import GitHubError

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 3600
# GitHub asks for a second between writes when there are many: here, more than this in a minute.
_BURST = 20
_COUNTS = ("Remaining", "Limit", "Reset")


class Pace:
    """GitHub may ban a client that goes on asking while it is limited, so none is sent then."""

    def __init__(self) -> None:
        self._until = 0.0
        self._rewinds = Rewinds()
        self._strikes = 0
        self._scarce_until = 0
        self._writes: collections.deque[float] = collections.deque(maxlen=_BURST)

    @property
    def is_scarce(self) -> bool:
        """Whether less than a fifth of this hour's requests are left."""
        return time.time() < self._scarce_until

    async def admit(self, *, writes: bool) -> None:
        self._until -= self._rewinds.seconds()
        if time.time() < self._until:
            raise self._limited()
        if writes:
            if len(self._writes) == _BURST and time.monotonic() - self._writes[0] < 60:
                await asyncio.sleep(self._writes[-1] + 1 - time.monotonic())
            self._writes.append(time.monotonic())

    def note(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        """Raises if this reply is a refusal for a limit."""
        ends: list[float] = []
        left, limit, reset = (headers.get(f"X-RateLimit-{name}") for name in _COUNTS)
        if _number(left) * 5 < _number(limit):
            self._scarce_until = _number(reset)
        if left == "0":
            ends.append(_number(reset))
        if status in (403, 429) and "Retry-After" in headers:
            ends.append(time.time() + _number(headers["Retry-After"]))
        self._until = max(ends, default=0)
        if status == 429 or (status == 403 and (ends or b"rate limit" in body.lower())):
            raise self.refused()
        self._strikes = 0

    def refused(self) -> GitHubError:
        """With no word on how long, the pause doubles each time."""
        if self._until <= time.time():
            self._strikes += 1
            pause = backoff(self._strikes, _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            self._until = time.time() + pause
        return self._limited()

    def _limited(self) -> GitHubError:
        clock = time.strftime("%H:%M:%S UTC", time.gmtime(self._until))
        cause = f"GitHub's rate limit allows no request until {clock}."
        return GitHubError("rate_limited", cause, retry_at=self._until)


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) <= 10 else 0
