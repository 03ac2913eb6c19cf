"""Making text from agents and files short, and safe to store or show."""

import re
from collections.abc import Callable
from typing import Any

# Cutting a secret in half would hide it from the redactor, so a cut takes the whole word.
_WORD = r"[\w.+/=~-]"
_LONGEST_SECRET = 400
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def head(text: str, limit: int) -> str:
    """At most `limit` characters from the start. An ellipsis marks a cut."""
    if len(text) <= limit:
        return text
    return tail(text[::-1], limit)[::-1]


def tail(text: str, limit: int) -> str:
    """At most `limit` characters from the end. An ellipsis marks a cut."""
    if len(text) <= limit:
        return text
    kept = text[-limit:]
    word = re.match(f"{_WORD}{{1,{_LONGEST_SECRET}}}(?!{_WORD})", kept)
    return "…" + kept[word.end() if word else 1 :]


def decoded(data: bytes) -> str:
    """A file as editors save it: UTF-8, or UTF-16 with its mark, and with any line ends."""
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig"))


def encodable(text: str) -> str:
    """Write as escapes the bytes of a file name or a variable that are not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Write control codes as escapes, so that a terminal shows them and does not act on them."""
    text = encodable(text).replace("\r\n", "\n")
    return re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def visible(text: str) -> str:
    """Write every invisible character as an escape, even a line break or a tab."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Plain data, as JSON has it, with every string and key changed."""
    if isinstance(value, dict):
        return {each_text(key, change): each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def one_line(text: str, limit: int) -> str:
    return head(" ".join(text[: limit * 8].split()), limit)


def some(names: list[str] | tuple[str, ...], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def allow_command(with_login: bool) -> str:
    """What a user types, before a host, to let a task reach it."""
    return "orchestrata allow --with-login" if with_login else "orchestrata allow"
