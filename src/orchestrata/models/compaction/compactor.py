"""Fits a conversation into a window, in three levels. Each is used only if the last fell short.

1. Older turns go into a rolling summary, and the last turns stay whole.
2. A model condenses that summary.
3. Whatever is still too long loses its middle.
"""

import asyncio
import bisect
import hashlib
import itertools
from collections.abc import Awaitable, Callable

import msgspec

from orchestrata.domain.errors import Blocked
from orchestrata.models.compaction.cut import cut
from orchestrata.models.compaction.messages import (
    Message,
    boundaries,
    in_brief,
    shortened,
    size,
    with_text,
)

# Gives a text in about so many tokens, or None if no model can do that now.
Condense = Callable[[str, int], Awaitable[str | None]]

THRESHOLD = 0.9
HEADING = "[Earlier turns of this conversation, summarised to fit the context window]"

# Of the room beside the opening. The rest lets many turns pass before the next compaction.
_LAST_TURNS_SHARE = 0.4
_SUMMARY_SHARE = 0.25
_SHORTEST_CUT = 40
_MAX_SUMMARIES = 32


class TooLarge(Blocked):
    def __init__(self, window: int) -> None:
        super().__init__(
            f"The request cannot be made to fit the model's window of {window:,} tokens.",
            "Offer fewer tools, or use a model with a larger window.",
        )


class Compactor:
    """Remembers its summaries, so a history that comes again, longer, starts as it did before."""

    def __init__(self) -> None:
        self._summaries: dict[bytes, str] = {}

    async def fit(
        self, messages: list[Message], window: int, condense: Condense, *, beside: int = 0
    ) -> list[Message]:
        """The same list, if it fits. `beside` is the size of the rest of the request."""
        if (room := int(window * THRESHOLD) - beside) <= 0:
            raise TooLarge(window)
        sizes = await asyncio.to_thread(lambda: [size(message) for message in messages])
        if sum(sizes) <= room:
            return messages
        history = await asyncio.to_thread(_History, messages, sizes)
        summarised = await self._summarised(history, room, condense)
        if not (fitted := await asyncio.to_thread(_cut_to, summarised, room)):
            raise TooLarge(window)
        return fitted

    async def _summarised(
        self, history: "_History", room: int, condense: Condense
    ) -> list[Message]:
        known = (
            start for start in reversed(history.starts) if history.key(start) in self._summaries
        )
        done = next(known, history.opening)
        summary = self._summaries.get(history.key(done), "")
        free = max(room - history.opening_size, room // 2)
        start = history.last_turns(int(free * _LAST_TURNS_SHARE))
        if start > done and size(history.with_summary(summary, done)) > room:
            older = await asyncio.to_thread(history.in_brief, done, start)
            summary, done = "\n".join(filter(None, [summary, *older])), start
            if size(summary) > (share := int(free * _SUMMARY_SHARE)):
                # Half the share, so that the next turns to be summarised need no model.
                summary = cut(await condense(summary, share // 2) or summary, share)
        if summary:
            self._summaries.pop(history.key(done), None)
            self._summaries[history.key(done)] = summary
            if len(self._summaries) > _MAX_SUMMARIES:
                del self._summaries[next(iter(self._summaries))]
        return history.with_summary(summary, done)


class _History:
    """Its opening is the instructions and the first request, and is never summarised."""

    def __init__(self, messages: list[Message], sizes: list[int]) -> None:
        self.messages = messages
        self._before = [0, *itertools.accumulate(sizes)]
        roles = [message.get("role") for message in messages]
        first = roles.index("user") if "user" in roles else 0
        self.starts = [start for start in boundaries(messages) if start > first]
        self.opening = self.starts[0] if self.starts else len(messages)
        self.opening_size = self._before[self.opening]
        self._keys = [b""]
        for message in messages:
            self._keys.append(
                hashlib.sha256(self._keys[-1] + msgspec.json.encode(message)).digest()
            )

    def key(self, start: int) -> bytes:
        """Stands for every message before `start`."""
        return self._keys[start]

    def last_turns(self, tokens: int) -> int:
        """Where those that fit begin. The very last is among them whatever its size."""
        fitting = (each for each in self.starts if self._before[-1] - self._before[each] <= tokens)
        return next(fitting, self.starts[-1] if self.starts else self.opening)

    def in_brief(self, start: int, end: int) -> list[str]:
        return [in_brief(message) for message in self.messages[start:end]]

    def with_summary(self, summary: str, start: int) -> list[Message]:
        """Many models accept only turns that alternate."""
        opening, last_turns = self.messages[: self.opening], self.messages[start:]
        if not summary:
            return [*opening, *last_turns]
        text = f"{HEADING}\n{summary}"
        if last_turns[0].get("role") == "assistant":
            return [*opening[:-1], with_text(opening[-1], text), *last_turns]
        return [*opening, {"role": "assistant", "content": text}, *last_turns]


def _cut_to(messages: list[Message], room: int) -> list[Message]:
    """The longest texts are cut to one length. Empty if no length will do."""
    if size(messages) <= room:
        return messages

    def at_most(tokens: int) -> list[Message]:
        return [shortened(message, tokens) for message in messages]

    lengths = range(_SHORTEST_CUT, room)
    fitting = bisect.bisect_left(lengths, True, key=lambda tokens: size(at_most(tokens)) > room)
    return at_most(lengths[fitting - 1]) if fitting else []
