"""Puts the values back into a reply, as its bytes pass."""

import itertools
import re
from collections import deque
from typing import Any

import msgspec

from orchestrata.models.endpoints import Dialect
from orchestrata.models.sanitiser.deltas import Channel, Delta, End, parts_of
from orchestrata.models.sanitiser.fields import Place, with_texts
from orchestrata.models.sanitiser.placeholders import Restorer, unfinished

# The most of one event, or of an unstreamed reply, that is kept. A longer one passes as it is.
MAX_EVENT_BYTES = 32 * 1024**2
# How long a possible start of a placeholder waits for its rest, while other texts go on.
MAX_WAITING_EVENTS = 256
_MAX_WAITING_BYTES = 1024**2

_EVENT_END = re.compile(rb"\r\n\r\n|\n\r?\n|\r\r")
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class WholeReply:
    """With `answer_is_json`, the request asked for structured output."""

    def __init__(self, restorer: Restorer, answer_is_json: bool) -> None:
        self._restorer = restorer
        self._answer_is_json = answer_is_json
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._pending += chunk
        return self._take() if len(self._pending) > MAX_EVENT_BYTES else b""

    def flush(self) -> bytes:
        data = self._take()
        try:
            before = msgspec.json.decode(data)
            after = with_texts(before, self._restore)
        except _UNREADABLE:
            return data
        return data if after == before else msgspec.json.encode(after)

    def _take(self) -> bytes:
        data, self._pending = bytes(self._pending), bytearray()
        return data

    def _restore(self, text: str, place: Place) -> str:
        if place.signable:
            return text
        is_answer = self._answer_is_json and text.lstrip().startswith(("{", "["))
        return self._restorer.restore(text, in_json=place.is_json or is_answer)


class _Event:
    """`data` is set once the event has to be encoded anew."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.data: Any = None

    def encoded(self) -> bytes:
        if self.data is None:
            return self.raw
        others = [line for line in self.raw.splitlines() if line and not line.startswith(b"data:")]
        return b"\n".join([*others, b"data: " + msgspec.json.encode(self.data), b"\n"])


class StreamedReply(WholeReply):
    """A delta that ends in what may start a placeholder waits for the next one of its text.

    That ending then moves on to the later delta. So no event is added, dropped or reordered.
    """

    def __init__(self, restorer: Restorer, answer_is_json: bool, dialect: Dialect) -> None:
        super().__init__(restorer, answer_is_json)
        self._dialect = dialect
        self._waiting: deque[_Event] = deque()
        self._open: dict[Channel, tuple[_Event, Delta, int]] = {}

    def feed(self, chunk: bytes) -> bytes:
        searched = max(0, len(self._pending) - 3)
        self._pending += chunk
        ready, start = [], 0
        while end := _EVENT_END.search(self._pending, max(start, searched)):
            self._read(bytes(self._pending[start : end.end()]))
            ready.append(self._release())
            start = end.end()
        del self._pending[:start]
        if len(self._pending) > MAX_EVENT_BYTES:
            ready.append(self.flush())
        return b"".join(ready)

    def flush(self) -> bytes:
        if rest := self._take():
            self._read(rest)
        self._open.clear()
        return self._release()

    def _read(self, raw: bytes) -> None:
        self._waiting.append(event := _Event(raw))
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
        if data.strip() == b"[DONE]":
            self._open.clear()
        try:
            self._restore_event(event, msgspec.json.decode(data))
        except _UNREADABLE:
            return

    def _restore_event(self, event: _Event, before: Any) -> None:
        # The deltas are taken out meanwhile, so that no value is restored a second time.
        taken = [part for part in parts_of(self._dialect, before) if isinstance(part, Delta)]
        texts = [delta.holder[delta.field] for delta in taken]
        for delta in taken:
            delta.holder[delta.field] = ""
        after = with_texts(before, self._restore)
        changed = after != before
        for part in parts_of(self._dialect, after):
            if isinstance(part, End):
                ended = [each for each in self._open if part.block in (None, each[0])]
                for channel in ended:
                    del self._open[channel]
            elif text := texts.pop(0):
                self._continue(event, part, text)
                changed |= part.holder[part.field] != text or part.channel in self._open
        if changed:
            event.data = after

    def _continue(self, event: _Event, delta: Delta, text: str) -> None:
        if delta.channel in self._open:
            _, earlier, size = self._open.pop(delta.channel)
            said = earlier.holder[earlier.field]
            earlier.holder[earlier.field], text = said[:-size], said[-size:] + text
        in_json = delta.content == "arguments" or (
            delta.content == "answer" and self._answer_is_json
        )
        settled = len(text) - unfinished(text)
        restored = self._restorer.restore(text[:settled], in_json=in_json)
        delta.holder[delta.field] = restored + text[settled:]
        if settled < len(text):
            self._open[delta.channel] = event, delta, len(text) - settled

    def _release(self) -> bytes:
        behind = sum(len(event.raw) for event in itertools.islice(self._waiting, 1, None))
        if len(self._waiting) > MAX_WAITING_EVENTS or behind > _MAX_WAITING_BYTES:
            oldest = self._waiting[0]
            self._open = {key: held for key, held in self._open.items() if held[0] is not oldest}
        unsettled = [event for event, _, _ in self._open.values()]
        ready = []
        while self._waiting and self._waiting[0] not in unsettled:
            ready.append(self._waiting.popleft().encoded())
        return b"".join(ready)
