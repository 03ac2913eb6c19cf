"""Replaces secrets in text: the keys that we hold, and whatever is shaped like one."""

import base64
import functools
import itertools
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from orchestrata.redaction import environment, patterns
from orchestrata.redaction.escapes import through_colours, through_escapes
from orchestrata.redaction.patterns import Span
from orchestrata.redaction.remnants import occurrences, whole_or_parted
from orchestrata.redaction.values import is_distinctive

MARKER = "[redacted]"

# Anything shorter is too likely to be part of ordinary text.
_MIN_SECRET_CHARS = 6
# A marker can give a secret that touched another the word boundary that its pattern needs.
_MAX_PASSES = 4
_MAX_MET, _LONGEST_MET = 256, 512
_MAX_NOTED_CHARS = 256 * 1024
_MIN_ENCODED_BYTES = 12


class Redactor:
    """Safe to share between threads.

    It remembers the latest secrets that it has `met`. An agent that reads `PASSWORD=...` may well
    go on to name the value alone.
    """

    def __init__(self) -> None:
        self._held: frozenset[bytes] = frozenset()
        self._met: dict[bytes, None] = {}
        self._given: set[str] = set()
        self._adding = threading.Lock()

    def add_secret(self, value: str) -> None:
        """From now on, remove this exact value, also in base64, a URL or a string of JSON."""
        if value not in self._given:
            forms = secret_forms(value)
            with self._adding:
                self._held = self._held | forms
                self._given.add(value)

    def add_environment(self, env: Mapping[str, str]) -> None:
        for name, value in env.items():
            for secret in environment.secrets_in(name, value):
                self.add_secret(secret)

    def note(self, text: str) -> None:
        """Remember the secrets in a text that is not stored, or only in part."""
        self.redact(text[:_MAX_NOTED_CHARS])

    @property
    def met(self) -> tuple[bytes, ...]:
        return tuple(self._met)

    @property
    def held(self) -> frozenset[bytes]:
        return self._held

    def redact(self, text: str) -> str:
        data = _encode(text)
        for _ in range(_MAX_PASSES):
            if not (spans := [*_however_written(self._find, data)]):
                break
            data = _replace(data, spans)
        return data.decode("utf-8", "surrogatepass")

    def without_held(self, text: str) -> str:
        """For code under review, where a guess at a secret could hide a real change."""
        data = _encode(text)
        return _replace(data, [*occurrences(data, self._held)]).decode("utf-8", "surrogatepass")

    def _find(self, data: bytes) -> Iterator[Span]:
        if len(data) < _MIN_SECRET_CHARS:
            return
        if found := [*patterns.find_tokens(data), *patterns.find_by_context(data)]:
            self._meet(data[start:end].rstrip(b".:") for start, end in found)
        yield from found
        yield from patterns.find_key_lines(data)
        yield from whole_or_parted(data, (*self._held, *self._met))

    def _meet(self, values: Iterable[bytes]) -> None:
        worthy = [each for each in values if len(each) <= _LONGEST_MET and is_distinctive(each)]
        with self._adding:
            latest = dict.fromkeys([*reversed(worthy), *self._met])
            self._met = dict.fromkeys(itertools.islice(latest, _MAX_MET))


def _however_written(find: Callable[[bytes], Iterable[Span]], data: bytes) -> Iterator[Span]:
    return through_escapes(functools.partial(through_colours, find), data)


def mask_secrets(data: bytes, most: int) -> tuple[bytes, list[Span]]:
    """The text with stars over what is shaped like a secret, and up to `most` such spans."""
    found: list[Span] = []
    for _ in range(_MAX_PASSES):
        every = _distinct(_however_written(patterns.find_secrets, data))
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
            forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw), *_in_base64(raw)}
    return frozenset(map(_encode, forms))


def _in_base64(value: bytes) -> Iterator[str]:
    """At each of the three offsets, without the characters that its neighbours would change."""
    for offset in range(3) if len(value) >= _MIN_ENCODED_BYTES else ():
        whole = base64.b64encode(bytes(offset) + value).decode()
        yield whole[(offset * 4 + 2) // 3 : (offset + len(value)) * 4 // 3]


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _replace(data: bytes, spans: list[Span]) -> bytes:
    """Spans that overlap become one marker."""
    kept = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(data[position:start])
        position = max(position, end)
    return MARKER.encode().join([*kept, data[position:]])
