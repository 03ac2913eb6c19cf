"""Finds a known secret, and what is left of one that was cut, parted or split into lines."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from orchestrata.redaction.patterns import Span
from orchestrata.redaction.values import is_unguessable

_CUTS = ("…".encode(), b"...")
_SHORTEST, _SHORTEST_ALONE = 6, 12
_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----\s*\Z")
_KEY_LINE = re.compile(r"(.*[\s:])?[A-Za-z0-9+/=]+\s*")
_LONGEST_LINE = 300
# For each secret, so that a text of near misses costs little.
_MAX_TRIED = 16


def occurrences(data: bytes, secrets: Iterable[bytes]) -> Iterator[Span]:
    for secret in secrets:
        end = 0
        while (start := data.find(secret, end)) >= 0:
            end = start + len(secret)
            yield start, end


def whole_or_parted(text: bytes, secrets: Collection[bytes]) -> Iterator[Span]:
    """Each secret, and a start or an end of one that meets an ellipsis or is no ordinary text.

    Some harnesses put a command's stderr into the middle of its stdout.
    """
    # Most texts are short, and it is quicker to look up their few pieces than to search them.
    starts = range(len(text) - _SHORTEST + 1)
    pieces = {text[n : n + _SHORTEST] for n in starts} if len(text) < len(secrets) else text
    for secret in secrets:
        if secret[:_SHORTEST] in pieces:
            yield from occurrences(text, [secret])
            yield from _starts(text, secret, 1)
        if secret[-_SHORTEST:] in pieces:
            for start, end in _starts(text[::-1], secret[::-1], -1):
                yield len(text) - end, len(text) - start


def _starts(text: bytes, secret: bytes, way: int) -> Iterator[Span]:
    """`way` is -1 if both are backwards."""
    cuts = tuple(cut[::way] for cut in _CUTS)
    for start, _ in itertools.islice(occurrences(text, [secret[:_SHORTEST]]), _MAX_TRIED):
        pairs = zip(secret, text[start : start + len(secret)], strict=False)
        size = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        part = secret[:size][::way]
        is_telling = size >= _SHORTEST_ALONE and part.isascii() and is_unguessable(part)
        if is_telling or text.startswith(cuts, start + size):
            yield start, start + size


class KeyLines:
    """Follows the lines of one output. Alone, a private key's last line looks like anything."""

    def __init__(self) -> None:
        self._is_inside = False

    def is_of_a_key(self, line: str) -> bool:
        if self._is_inside and len(line) < _LONGEST_LINE and _KEY_LINE.fullmatch(line):
            return True
        self._is_inside = bool(_BEGIN.search(line[-_LONGEST_LINE:]))
        return False
