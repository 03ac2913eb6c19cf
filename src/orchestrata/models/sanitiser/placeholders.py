"""What stands in for a value, and the way back from it."""

import hmac
import json
import re
from collections.abc import Callable, Mapping
from typing import Literal, get_args

# LITERAL stands in for text that already looks like a placeholder.
Kind = Literal["SECRET", "EMAIL", "HOME", "LITERAL"]

_DIGITS = 12
_KINDS = get_args(Kind)
# One word of ASCII, so that no encoding, shell or language writes it in another way.
PATTERN = f"(?:{'|'.join(_KINDS)})_[0-9a-f]{{{_DIGITS}}}"
_PLACEHOLDER = re.compile(PATTERN)
_STARTS = "|".join(kind[: size + 1] for kind in _KINDS for size in range(len(kind)))
_UNFINISHED = re.compile(rf"(?:{_STARTS}|(?:{'|'.join(_KINDS)})_[0-9a-f]{{0,{_DIGITS - 1}}})\Z")
_LONGEST = len("LITERAL_") + _DIGITS


def placeholder(key: bytes, kind: Kind, value: bytes) -> str:
    """The same for the same value. Without the key, it cannot confirm a guess at the value."""
    return f"{kind}_{hmac.digest(key, value, 'sha256').hex()[:_DIGITS]}"


class Restorer:
    """Knows the values that one reply may have back. `on_use` hears of each that it gets."""

    def __init__(self, values: Mapping[str, str], on_use: Callable[[str], None]) -> None:
        self._values = values
        self._on_use = on_use

    def __bool__(self) -> bool:
        return bool(self._values)

    def restore(self, text: str, *, in_json: bool = False) -> str:
        def value_of(found: re.Match[str]) -> str:
            if (value := self._values.get(found[0])) is None:
                return found[0]
            self._on_use(found[0])
            return json.dumps(value, ensure_ascii=False)[1:-1] if in_json else value

        return _PLACEHOLDER.sub(value_of, text)


def unfinished(text: str) -> int:
    """How many characters at the end may be the start of a placeholder."""
    found = _UNFINISHED.search(text, max(0, len(text) - _LONGEST))
    return len(found[0]) if found else 0
