"""A value in a settings file, with the file, line and key that its errors name."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError


class Node(Struct, frozen=True):
    """A scalar stays the text that was typed, so `true` and `4.10` can be a command and a model.

    `key` is the dotted path to the value. `null` marks a scalar that YAML reads as nothing.
    """

    file: Path
    line: int
    key: str
    value: "str | list[Node] | dict[str, Node]"
    null: bool = False

    def error(self, problem: str, cure: str) -> UsageError:
        subject = f"`{self.key}`" if self.key else "the file"
        return UsageError(f"{self.file}, line {self.line}: {subject} {problem}.", cure)

    def text(self) -> str:
        if not isinstance(self.value, str):
            found = "a list" if isinstance(self.value, list) else "a mapping"
            raise self.error(
                f"has {found} where text belongs",
                "Give one value, in quotes if it holds a colon or a bracket.",
            )
        if "\0" in self.value:
            raise self.error("holds a NUL character", "Remove it.")
        return self.value

    def filled(self) -> str:
        """The text without the space around it, which must leave something."""
        if text := self.text().strip():
            return text
        raise self.error("has an empty value", "Fill it in or remove it.")

    def one_of(self, known: Collection[str]) -> str:
        text = self.filled()
        if text not in known:
            raise self.error(f"has the unknown value `{harmless(text)}`", suggest(text, known))
        return text

    def items(self) -> "list[Node]":
        """A single value stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def entries(self) -> "dict[str, Node]":
        if self.null or self.value == []:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(
                "must be a mapping", "Write `key: value` pairs, with a space after each colon."
            )
        return self.value

    def fields(self, known: Collection[str]) -> "dict[str, Node]":
        """The entries that have a value. Every key must be known."""
        entries = self.entries()
        for name, node in entries.items():
            if name not in known:
                key = f"{self.key}.{harmless(name)}".lstrip(".")
                raise UsageError(
                    f"{node.file}, line {node.line}: `{key}` is an unknown key.",
                    suggest(name.partition(":")[0], known),
                )
        return {name: node for name, node in entries.items() if not node.null}


def harmless(text: str) -> str:
    """As much of a stray word as is safe to repeat: a slip can put an API key anywhere."""
    word = re.split(r"[\s:=]", text, maxsplit=1)[0]
    if len(word) > 24 or (len(word) > 12 and re.search(r"\d", word)):
        word = word[:3]
    return word if word == text else f"{word}…"
