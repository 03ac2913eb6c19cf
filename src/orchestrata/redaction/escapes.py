"""Searching text with its escapes decoded, since one such as `\\n` can hide a secret's shape."""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator

from orchestrata.redaction.patterns import Span

# As in a string of JSON, which is in a tool's result, which is in a message.
_DEEPEST = 3
_ESCAPE = re.compile(rb"""\\(?:[nrtbf"'/\\]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})""")
# Only lines with an escape are searched again, and those that are close are searched together.
_STRETCH = re.compile(rb"\\(?:[^\\]{0,500}+\\)*+[^\n]*")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}


def through_escapes(
    find: Callable[[bytes], Iterable[Span]], text: bytes, depth: int = _DEEPEST
) -> Iterator[Span]:
    """What `find` sees in the text as it is written, and as it is spelt. No escape is cut."""
    yield from find(text)
    for stretch in _STRETCH.finditer(text) if depth else ():
        offset = text.rfind(b"\n", 0, stretch.start()) + 1
        written, written_at = text[offset : stretch.end()], None
        if (spelt := _ESCAPE.sub(_spelt, written)) != written:
            for start, end in through_escapes(find, spelt, depth - 1):
                written_at = written_at or _positions(written, _ESCAPE, _spelt)
                yield offset + written_at(start), offset + written_at(end)


def through_colours(find: Callable[[bytes], Iterable[Span]], text: bytes) -> Iterator[Span]:
    """Also what `find` sees on a terminal: `grep` and `jq` put codes between a name and a value."""
    yield from find(text)
    if b"\x1b[" in text:
        written_at = None
        for start, end in find(_COLOUR.sub(b"", text)):
            written_at = written_at or _positions(text, _COLOUR, lambda _: b"")
            yield written_at(start), written_at(end - 1) + 1


def _spelt(escape: re.Match[bytes]) -> bytes:
    return _character(escape[0][1:])


@functools.lru_cache(256)
def _character(code: bytes) -> bytes:
    if len(code) == 1:
        return _LETTERS.get(code, code)
    return chr(int(code[1:], 16)).encode("utf-8", "surrogatepass")


def _positions(
    text: bytes, escapes: re.Pattern[bytes], spelt: Callable[[re.Match[bytes]], bytes]
) -> Callable[[int], int]:
    """From a position in what the text spells to one in the text."""
    ends, shifts = [0], [0]
    for escape in escapes.finditer(text):
        shifts.append(shifts[-1] + len(escape[0]) - len(spelt(escape)))
        ends.append(escape.end() - shifts[-1])
    return lambda position: position + shifts[bisect.bisect_right(ends, position) - 1]
