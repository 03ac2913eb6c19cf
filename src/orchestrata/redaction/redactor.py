"""Replaces secrets in text: the keys that we hold, and whatever is shaped like one."""

import itertools
import json
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from orchestrata.redaction.escapes import through_escapes
from orchestrata.redaction.patterns import Span, find_secrets

MARKER = "[redacted]"

# Anything shorter is too likely to be part of ordinary text.
_MIN_SECRET_CHARS = 6
# A marker can give a secret that touched another the word boundary that its pattern needs.
_MAX_PASSES = 4


class Redactor:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._held: frozenset[bytes] = frozenset()
        self._adding = threading.Lock()

    def add_secret(self, value: str) -> None:
        """From now on, remove this exact value, also where it is URL-encoded or JSON-escaped."""
        forms = secret_forms(value)
        with self._adding:
            self._held = self._held | forms

    @property
    def held(self) -> frozenset[bytes]:
        return self._held

    def redact(self, text: str) -> str:
        data = _encode(text)
        for _ in range(_MAX_PASSES):
            if not (spans := [*through_escapes(self._find, data)]):
                break
            data = _replace(data, spans)
        return data.decode("utf-8", "surrogatepass")

    def without_held(self, text: str) -> str:
        """For code under review, where a guess at a secret could hide a real change."""
        data = _encode(text)
        return _replace(data, [*occurrences(data, self._held)]).decode("utf-8", "surrogatepass")

    def _find(self, data: bytes) -> Iterator[Span]:
        return itertools.chain(occurrences(data, self._held), find_secrets(data))


def mask_secrets(data: bytes, most: int) -> tuple[bytes, list[Span]]:
    """The text with stars over what is shaped like a secret, and up to `most` such spans."""
    found: list[Span] = []
    for _ in range(_MAX_PASSES):
        every = _distinct(through_escapes(find_secrets, data))
        if not (spans := [*itertools.islice(every, most - len(found))]):
            break
        found += spans
        masked = bytearray(data)
        for start, end in spans:
            masked[start:end] = b"*" * (end - start)
        data = bytes(masked)
    return data, found


def _distinct(spans: Iterable[Span]) -> Iterator[Span]:
    seen: set[Span] = set()
    for span in spans:
        if span not in seen:
            seen.add(span)
            yield span


def secret_forms(value: str) -> frozenset[bytes]:
    """The ways in which a value, or a line of it, is commonly written."""
    forms: set[str] = set()
    for part in {value.strip(), *map(str.strip, value.split("\n"))}:
        if len(part) >= _MIN_SECRET_CHARS and part not in MARKER:
            escaped = json.dumps(part)[1:-1]
            raw = _encode(part)
            forms |= {part, escaped, escaped.replace("/", "\\/")}
            forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return frozenset(map(_encode, forms))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def occurrences(data: bytes, secrets: Iterable[bytes]) -> Iterator[Span]:
    for secret in secrets:
        end = 0
        while (start := data.find(secret, end)) >= 0:
            end = start + len(secret)
            yield start, end


def _replace(data: bytes, spans: list[Span]) -> bytes:
    """Spans that overlap become one marker."""
    kept = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(data[position:start])
        position = max(position, end)
    return MARKER.encode().join([*kept, data[position:]])
