"""Cutting a file into its policies, since Cedar's own messages name no line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from orchestrata.policy.sources import BrokenRule

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n\r]*|&&|\|\||\w+|\S', re.DOTALL)
_OPERATORS = frozenset(("&&", "||", "+", "-", "*", ".", "[", "when", "unless"))
# Cedar recurses without a check, and would take the daemon down with it.
_MAX_OPERATORS = 300
_DEEPEST = 30


class Statement(NamedTuple):
    file: str
    line: int
    text: str


def statements(file: str, source: str) -> Iterator[Statement]:
    """What follows the last semicolon is one too, so that Cedar gets to refuse it."""
    start, line, counted = None, 1, 0
    depth = operators = 0
    for token in _TOKEN.finditer(source):
        word = token[0]
        if word.startswith("//"):
            continue
        if start is None:
            start, depth, operators = token.start(), 0, 0
            line, counted = line + source.count("\n", counted, start), start
        depth += (word in ("(", "[", "{", "if")) - (word in (")", "]", "}"))
        operators += word in _OPERATORS
        if depth > _DEEPEST or operators > _MAX_OPERATORS:
            problem = f"has over {_MAX_OPERATORS} operators, or nests over {_DEEPEST} deep"
            raise BrokenRule(file, line, problem, "Split it into several policies.")
        if word == ";":
            yield Statement(file, line, source[start : token.end()])
            start = None
    if start is not None:
        yield Statement(file, line, source[start:])
