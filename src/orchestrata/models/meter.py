"""Counts a reply's tokens as its bytes pass, and estimates what the provider leaves out."""

import math
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from orchestrata.models.endpoints import Dialect
from orchestrata.models.rates import Tokens
from orchestrata.models.replies import READERS, Tally

# The most of one event, or of an unstreamed reply, that is kept for reading.
MAX_EVENT_BYTES = 8 * 1024**2

_CHARS_PER_TOKEN = 4
# Images make a request far longer than its tokens.
_MAX_ESTIMATED_INPUT = 250_000
# Reasoning is billed but not streamed, so a call that is cut off also pays for its time.
_TOKENS_PER_SECOND = 50


class Meter:
    """Set `streamed` before the first bytes if they are server-sent events.

    `begun` is true once an event has come. A comment that keeps the connection alive is none.
    """

    def __init__(self, dialect: Dialect, on_event: Callable[[bytes], None] | None = None) -> None:
        self.begun = False
        self._on_event = on_event
        self.tally = Tally()
        self.streamed = False
        self._read = READERS[dialect]
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> None:
        *finished, rest = chunk.split(b"\n") if self.streamed else [chunk]
        for piece in finished:
            self._pending += piece
            self._read_pending()
        self._pending += rest
        if len(self._pending) > MAX_EVENT_BYTES:
            self.tally.generated_chars += len(self._pending)
            self._pending.clear()

    def finish(self) -> None:
        """The provider has closed its reply in good order."""
        self._read_pending()
        self.tally.ended |= self.tally.final or not self.streamed

    def count(self, request_bytes: int, seconds: float) -> tuple[Tokens, bool]:
        """The tokens to charge, and whether any of them is an estimate."""
        tally, tokens = self.tally, self.tally.tokens
        if not tokens.all_input:
            guess = min(math.ceil(request_bytes / _CHARS_PER_TOKEN), _MAX_ESTIMATED_INPUT)
            tokens = replace(tokens, input=guess)
        elif tally.final and tally.ended:
            return tokens, False
        seen = (tally.generated_chars + len(self._pending)) / _CHARS_PER_TOKEN
        unseen = 0 if tally.ended else seconds * _TOKENS_PER_SECOND
        return replace(tokens, output=math.ceil(max(tokens.output, seen, unseen))), True

    def _read_pending(self) -> None:
        data = bytes(self._pending)
        self._pending.clear()
        if self.streamed:
            if not data.startswith(b"data:"):
                return
            data = data.removeprefix(b"data:").strip()
        self.begun = True
        if self._on_event:
            self._on_event(data)
        if data == b"[DONE]":
            self.tally.ended = True
            return
        try:
            self._read(data, self.tally)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self.tally.generated_chars += len(data)
