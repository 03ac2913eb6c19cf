"""Sizes a text without a tokenizer, and cuts it to a size. Cheap to import."""

import bisect
import string
from collections.abc import Callable

from orchestrata.domain.text import head, tail

_HEAD_SHARE = 0.6
_LONGEST_LINE = 200
# Few English words have these, so they mark another language, or no language at all.
_RARE = b"jkqvwxz"
_COMMON = (string.ascii_lowercase + " ").encode().translate(None, _RARE)
_QUARTERS = bytes(
    1 if byte in _COMMON else 5 if byte in _RARE else 4 if byte < 128 else 2 for byte in range(256)
)
_MAX_CHARS_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    """Meant to be too high. Two texts joined never count for more than their sum."""
    return tokens_in(text.encode(errors="surrogatepass"))


def tokens_in(utf8: bytes) -> int:
    weights = utf8.translate(_QUARTERS)
    return -(-sum(quarters * weights.count(quarters) for quarters in (1, 2, 4, 5)) // 4)


def cut(text: str, tokens: int) -> str:
    """At most `tokens` of it: 60% from the start, a marker, and 40% from the end."""
    if estimate_tokens(text) <= tokens:
        return text
    room = tokens - estimate_tokens(_marker(len(text)))
    if room <= 0:
        return "…" if tokens >= estimate_tokens("…") else ""
    for_start = int(room * _HEAD_SHARE)
    front = _most_within(for_start, lambda size: text[:size])
    back = _most_within(room - for_start, lambda size: text[max(0, len(text) - size) :])
    # These two never cut through what may be a secret, which would hide it from the redactor.
    start = head(text[: front + 1], front).removesuffix("…") if front else ""
    end = tail(text[-back - 1 :], back).removeprefix("…") if back else ""
    # Nor is a line cut if that is easily avoided: a password is known by the name before it.
    if (line_end := start.rfind("\n", -_LONGEST_LINE)) > len(start) // 2:
        start = start[:line_end]
    if 0 <= (line_end := end.find("\n", 0, _LONGEST_LINE)) < len(end) // 2:
        end = end[line_end + 1 :]
    return start + _marker(len(text) - len(start) - len(end)) + end


def _marker(left_out: int) -> str:
    return f"\n[… {left_out:,} characters left out …]\n"


def _most_within(tokens: int, part: Callable[[int], str]) -> int:
    """The most characters for which `part` still fits."""
    sizes = range(tokens * _MAX_CHARS_PER_TOKEN + 1)
    return bisect.bisect_right(sizes, tokens, key=lambda size: estimate_tokens(part(size))) - 1
