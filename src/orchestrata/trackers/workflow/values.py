"""Readers for single values, in each form that a version of the specification allows."""

import re
from collections.abc import Mapping

from orchestrata.config.node import Node
from orchestrata.config.variables import VARIABLE, name_in

_INTEGER = re.compile(r"[+-]?[0-9]{1,15}(\.0*)?")


def given(node: Node | None) -> dict[str, Node]:
    """The entries that have a value."""
    return {name: each for name, each in node.entries().items() if not each.null} if node else {}


def resolved(node: Node, env: Mapping[str, str]) -> str | None:
    """With each `$VAR` replaced. None if the whole value is one variable, and that is empty."""

    def value(found: re.Match[str]) -> str:
        name = name_in(found)
        if not env.get(name) and found[0] != found.string:
            raise node.error(f"uses ${name}, which is not set", "Set it, or write the value out.")
        return env.get(name, "")

    return VARIABLE.sub(value, node.filled()).strip() or None


def whole(text: str) -> int | None:
    digits = text.strip().replace("_", "")
    return int(digits.partition(".")[0]) if _INTEGER.fullmatch(digits) else None


def integer(node: Node, env: Mapping[str, str], allowed: range, wanted: str) -> int | None:
    if (text := resolved(node, env)) is None:
        return None
    if (number := whole(text)) is None or number not in allowed:
        raise node.error(f"is not {wanted}", "Correct it, or remove it for the default.")
    return number


def names(node: Node) -> tuple[str, ...]:
    """A list, or one string with commas."""
    if isinstance(node.value, str):
        return tuple(filter(None, map(str.strip, node.text().split(","))))
    return tuple(item.text().strip() for item in node.items())


def plain(node: Node) -> object:
    """Every scalar is text, or None."""
    if isinstance(node.value, list):
        return [plain(item) for item in node.value]
    if isinstance(node.value, dict):
        return {name: plain(entry) for name, entry in node.value.items()}
    return None if node.null else node.text()


def made(near: Node, value: "str | list[Node] | dict[str, Node]") -> Node:
    """A value of our own making, whose errors point at what it was made from."""
    return Node(near.file, near.line, near.key, value)
