"""Adds one member to a JSON file with comments, or removes it, and leaves every other byte."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*[\s\S]*?\*/|\A\ufeff")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*)?(?=\r?\n)")
_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)


class _Member(NamedTuple):
    start: int
    value_start: int
    end: int


def parse(text: str) -> Any:
    """Raises `json.JSONDecodeError`, with the place in `text`. An empty file is an empty object."""
    return json.loads(plain) if (plain := _plain(text)).strip() else {}


def addition(text: str, path: Sequence[str], value: object) -> tuple[int, str]:
    """Where to insert what, so that `path` leads to the value. It must lead nowhere as yet."""
    plain = _plain(text)
    line_end = "\r\n" if "\r\n" in text else "\n"
    unit = found[1] if (found := _INDENT.search(plain)) else "  "
    brace, depth = plain.find("{"), 0
    while brace >= 0 and (member := _members(plain, brace).get(path[depth])):
        brace, depth = member.value_start, depth + 1
    for name in reversed(path[depth:]):
        value = {name: value}
    first, *lines, last = json.dumps(value, indent=unit, ensure_ascii=False).split("\n")
    if brace < 0:
        ended = not text.lstrip("\ufeff") or text.endswith("\n")
        return len(text), line_end.join([*([] if ended else [""]), first, *lines, last, ""])
    added = "".join(line_end + unit * depth + line for line in lines)
    added += "," * bool(_members(plain, brace))
    if rest := _REST_OF_LINE.match(text, brace + 1):
        return rest.end(), added
    return brace + 1, added + line_end + unit * depth


def without(text: str, path: Sequence[str]) -> str:
    """The path must lead to a member."""
    plain, with_commas = _plain(text), _blank(_COMMENT, text)
    brace = plain.index("{")
    for name in path:
        member = _members(plain, brace)[name]
        brace = member.value_start
    start = len(text[: member.start].rstrip(" \t").removesuffix("\n").removesuffix("\r"))
    end = member.end
    if not _REST_OF_LINE.match(text, end + text.startswith(",", end)):
        # What follows on that line would become part of a comment on the line before.
        start = member.start
    after, before = with_commas[end:].lstrip(), with_commas[:start].rstrip()
    if after.startswith(","):
        comma = len(text) - len(after)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if before.endswith(","):
        return text[: len(before) - 1] + text[len(before) : start] + text[end:]
    return text[:start] + text[end:]


def _plain(text: str) -> str:
    """Strict JSON, with everything at the same position."""
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _members(plain: str, brace: int) -> dict[str, _Member]:
    """Of two with one name, the last counts."""
    read, end, members = json.JSONDecoder().raw_decode, brace + 1, {}
    while plain[start := _skip(plain, end)] != "}":
        name, end = read(plain, start)
        _, end = read(plain, value_start := _skip(plain, end))
        members[name] = _Member(start, value_start, end)
    return members


def _skip(plain: str, position: int) -> int:
    separators = _SEPARATORS.match(plain, position)
    assert separators
    return separators.end()
