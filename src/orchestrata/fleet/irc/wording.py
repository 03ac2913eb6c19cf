"""The lines of the channel: `nick: WORD text`. Anyone's text is only ever the end of one."""

import re
from collections.abc import Iterator

from orchestrata.domain.text import visible

# A server relays 512 bytes, less the longest sender's mask and channel name that we allow for.
LINE_BYTES = 330
# No answer is ever answered, so two bots cannot keep each other talking.
ANSWERS = ("ACK", "NOTE", "PATCH", "WAITING", "QUESTION", "DONE", "FAILED")
MAX_MORE_LINES = 100
READ_ONLY = "--read-only"

_FORMATTING = re.compile(
    r"\x03(\d\d?(,\d\d?)?)?|\x04([0-9a-fA-F]{6}(,[0-9a-fA-F]{6})?)?|[\x00-\x08\x0a-\x1f\x7f]"
)
_ADDRESSED = re.compile(r"([^\s:,]+)[:,] *(\S+) ?(.*)")
# A bot may look for an order anywhere in a line.
_ORDER = re.compile(
    rf"([:,] *)((?:MORE|{'|'.join(ANSWERS)}|(?i:task))\b"
    r"|(?i:respond|approve|deny|reject|cancel|status)(?= +(?:tsk|apr)_))"
)


def same(one: str, other: str) -> bool:
    """Only ASCII is folded: other letters that look alike may be someone else's name."""
    return folded(one) == folded(other)


def folded(name: str) -> bytes:
    return name.encode().lower()


def addressed_to(nick: str, line: str) -> tuple[str, str] | None:
    """The first word and the rest of a line that is meant for this nick, without colours."""
    found = _ADDRESSED.fullmatch(_FORMATTING.sub("", line))
    return (found[2], found[3]) if found and same(found[1], nick) else None


def line(start: str, text: str, end: str = "") -> str:
    """One line, of as much of the text as fits."""
    room = LINE_BYTES - len(f"{start} {end}".encode())
    first, *more = _wrapped(
        _inert(" ".join(text[: LINE_BYTES * 8].split())), room - len("…".encode())
    )
    return f"{start} {first}{'…' if more else ''}{end}".rstrip()


def lines(start: str, text: str, most: int | None = None) -> list[str]:
    """The text with its own line breaks. If there are more than `most`, the last says so."""
    room = LINE_BYTES - len(f"{start} ".encode())
    parts = [part for each in text.splitlines() for part in _wrapped(_inert(each), room)]
    if most is not None and len(parts) > most:
        parts[most - 1 :] = [f"[{len(parts) - most + 1:,} more lines are left out]"]
    return [f"{start} {part}".rstrip() for part in parts]


def _inert(text: str) -> str:
    return _ORDER.sub(r"\1'\2'", visible(text.expandtabs(4)))


def _wrapped(text: str, room: int) -> Iterator[str]:
    start = 0
    while len((rest := text[start : start + room + 1]).encode()) > room:
        fitting = rest.encode()[:room].decode(errors="ignore")
        words = fitting.rpartition(" ")[0]
        yield words if words.strip() else fitting
        start += len(words) + 1 if words.strip() else len(fitting)
    yield rest
