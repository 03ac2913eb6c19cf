"""What is left of a secret when a text is cut short, or comes line by line."""

import re
from collections.abc import Iterable, Iterator

from orchestrata.redaction.patterns import Span

_CUTS = ("…".encode(), b"...")
_SHORTEST = 6
_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----\s*\Z")
_KEY_LINE = re.compile(r"(.*[\s:])?[A-Za-z0-9+/=]+\s*")
_LONGEST_LINE = 300


def at_cuts(text: bytes, secrets: Iterable[bytes]) -> Iterator[Span]:
    """The start of a secret before an ellipsis, and its end after one."""
    for cut in filter(text.__contains__, _CUTS):
        backwards = text[::-1]
        for secret in secrets:
            yield from _before(cut, text, secret)
            for start, end in _before(cut[::-1], backwards, secret[::-1]):
                yield len(text) - end, len(text) - start


def _before(cut: bytes, text: bytes, secret: bytes) -> Iterator[Span]:
    start = -1
    while (start := text.find(secret[:_SHORTEST], start + 1)) >= 0:
        end = text.find(cut, start + _SHORTEST, start + len(secret) + len(cut))
        if end >= 0 and secret.startswith(text[start:end]):
            yield start, end


class KeyLines:
    """Follows the lines of one output. Alone, a private key's last line looks like anything."""

    def __init__(self) -> None:
        self._is_inside = False

    def is_of_a_key(self, line: str) -> bool:
        if self._is_inside and len(line) < _LONGEST_LINE and _KEY_LINE.fullmatch(line):
            return True
        self._is_inside = bool(_BEGIN.search(line[-_LONGEST_LINE:]))
        return False
