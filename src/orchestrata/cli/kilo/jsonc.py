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


class Edit(NamedTuple):
    position: int
    old: str
    new: str

    def made_in(self, text: str) -> str:
        return text[: self.position] + self.new + text[self.position + len(self.old) :]


def parse(text: str) -> Any:
    """Raises `json.JSONDecodeError`, with the place in `text`. An empty file is an empty object."""
    return json.loads(plain) if (plain := _plain(text)).strip() else {}


def addition(text: str, path: Sequence[str], value: object, *, last: bool = False) -> Edit:
    """The edit that adds the value at `path`, which must not exist yet."""
    plain = _plain(text)
    line_end = "\r\n" if "\r\n" in text else "\n"
    unit = found[1] if (found := _INDENT.search(plain)) else "  "
    brace, depth = plain.find("{"), 0
    while brace >= 0 and (member := _members(plain, brace).get(path[depth])):
        brace, depth = member.value_start, depth + 1
    for name in reversed(path[depth:]):
        value = {name: value}
    opening, *lines, closing = json.dumps(value, indent=unit, ensure_ascii=False).split("\n")
    if brace < 0:
        ended = not text.lstrip("\ufeff") or text.endswith("\n")
        whole = line_end.join([*([] if ended else [""]), opening, *lines, closing, ""])
        return Edit(len(text), "", whole)
    added = "".join(line_end + unit * depth + line for line in lines)
    ends = [member.end for member in _members(plain, brace).values()]
    if last and ends:
        return _after(text, max(ends), added)
    added += "," * bool(ends)
    if rest := _REST_OF_LINE.match(text, brace + 1):
        return Edit(rest.end(), "", added)
    return Edit(brace + 1, "", added + line_end + unit * depth)


def _after(text: str, end: int, added: str) -> Edit:
    """The member before it keeps the comment on its line."""
    has_comma = text.startswith(",", end)
    if not (rest := _REST_OF_LINE.match(text, end + has_comma)):
        return Edit(end, "", f",{added}")
    old = text[end : rest.end()]
    return Edit(end, old, f"{old}{added}," if has_comma else f",{old}{added}")


def replacement(text: str, name: str, value: object) -> Edit:
    """The edit that gives a member of the outermost object another value."""
    member = _members(plain := _plain(text), plain.index("{"))[name]
    return Edit(member.value_start, text[member.value_start : member.end], json.dumps(value))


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
