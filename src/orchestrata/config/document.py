"""YAML bytes to nodes.

The tree is built from the parser's events, because a loaded document has already lost its line
numbers, its duplicate keys and the `!` in front of a shell command.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from msgspec.structs import replace

from orchestrata.config.node import Node, harmless
from orchestrata.domain.errors import UsageError

_NULLS = ("", "~", "null", "Null", "NULL")
_DEEPEST = 16
# Aliases can make a short file stand for a vast tree, so each counts as all that it stands for.
_MAX_VALUES, _CHARS_PER_VALUE = 100_000, 100
# A surrogate pair, as JSON writes an emoji. It is the only JSON that is not valid YAML.
_JSON_PAIR = re.compile(rb"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})")


def parse(file: Path, data: bytes) -> Node:
    try:
        return _Builder(file, data).document()
    except yaml.MarkedYAMLError as error:
        if "invalid Unicode" in str(error.problem) and _JSON_PAIR.search(data):
            return parse(file, _JSON_PAIR.sub(lambda p: json.loads(b'"%b"' % p[0]).encode(), data))
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        first, last = marks[0].line + 1, marks[-1].line + 1
        context = f", {error.context} that starts on line {first}" if first != last else ""
        raise UsageError(
            f"{file}, line {last}: this is not valid YAML ({error.problem}{context}).",
            _cure(data),
        ) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise UsageError(
            f"{file}, line {line}: this is not readable text ({error.reason}).",
            "Save the file as UTF-8.",
        ) from None


def _cure(data: bytes) -> str:
    """Names a slip of pasting or merging if there is one, since some cannot be seen."""
    if "\N{NO-BREAK SPACE}".encode() in data:
        return "Replace the file's no-break spaces (U+00A0) with ordinary ones."
    if "\N{ZERO WIDTH SPACE}".encode() in data:
        return "Remove the file's spaces of no width (U+200B)."
    if re.search(rb"^<{7} ", data, re.MULTILINE):
        return "Resolve the merge conflict in it."
    if data.startswith(b"```"):
        return "Remove the lines of backticks."
    return (
        "Indent with spaces, not tabs; close every bracket and quote; "
        "and put quotes around a value that holds `: `, braces or a leading symbol."
    )


class _Anchor(NamedTuple):
    node: Node
    values: int
    height: int


class _Builder:
    def __init__(self, file: Path, data: bytes) -> None:
        self._file = file
        self._events = yaml.parse(data, Loader=yaml.CBaseLoader)
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._depth = 0

    def document(self) -> Node:
        roots = [
            self._node(next(self._events), "", 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        first, *others = [root for root in roots if not root.null] or [Node(self._file, 1, "", {})]
        if others:
            raise others[0].error("holds a second YAML document", "Remove the `---` above it.")
        return first

    def _node(self, event: Any, key: str, depth: int) -> Node:
        here = Node(self._file, event.start_mark.line + 1, key, "")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise here.error(
                    "has a `*` that names no anchor above it", "Put the value in quotes."
                )
            anchor = self._anchors[event.anchor]
            self._count(here, anchor.values, depth + anchor.height)
            return replace(anchor.node, key=key, line=here.line)
        if event.tag and not event.tag.startswith("tag:yaml.org,"):
            raise here.error("starts with `!`, which YAML would drop", "Put the value in quotes.")
        before, deepest, self._depth = self._values, self._depth, 0
        self._count(here, 1 + len(getattr(event, "value", "")) // _CHARS_PER_VALUE, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = replace(here, value=event.value, null=not event.style and event.value in _NULLS)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = replace(here, value=self._items(key, depth + 1))
        else:
            node = replace(here, value=self._entries(key, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(node, self._values - before, self._depth - depth)
        self._depth = max(self._depth, deepest)
        return node

    def _count(self, here: Node, values: int, depth: int) -> None:
        self._values += values
        self._depth = max(self._depth, depth)
        if depth > _DEEPEST:
            raise here.error("is nested too deeply", "Check its brackets and indentation.")
        if self._values > _MAX_VALUES:
            raise replace(here, key="").error(
                f"has too many values: more than {_MAX_VALUES:,}",
                "Shorten it, or use fewer aliases.",
            )

    def _items(self, key: str, depth: int) -> list[Node]:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, key, depth))
        return items

    def _entries(self, key: str, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            label = self._node(event, key, depth)
            name = label.text()
            node = self._node(next(self._events), f"{key}.{harmless(name)}".lstrip("."), depth)
            node = replace(node, line=label.line)
            if name in entries:
                raise node.error(
                    f"is a duplicate of the key on line {entries[name].line}", "Keep one of them."
                )
            entries[name] = node
        if "<<" in entries:
            bases = [each.entries() for each in entries.pop("<<").items()]
            entries = {
                name: node for each in (*bases[::-1], entries) for name, node in each.items()
            }
        return entries
