"""One file's symbols, from its syntax tree."""

import importlib
import time
from collections.abc import Iterator

import tree_sitter
from tree_sitter import Node

from orchestrata.kernel.outline.languages import Language

Symbol = tuple[int, str]

PARSE_SECONDS = 0.5
_READ_BYTES = 1024
_MAX_NESTING = 12
_MAX_SIGNATURE = 200
_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_TYPES_WITH_MEMBERS = ("struct_type", "interface_type")
# In a wrapper, these words belong to each symbol inside.
_LEADING_WORDS = frozenset({"export", "default", "declare", "const", "let", "var", "type"})


def symbols_of(source: bytes, language: Language) -> list[Symbol]:
    """Each with its depth, in the file's order. Empty unless the file parses in time."""
    module, function = language.grammar
    grammar = tree_sitter.Language(getattr(importlib.import_module(module), function)())
    deadline = time.thread_time() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _READ_BYTES] if time.thread_time() < deadline else b""

    root = tree_sitter.Parser(grammar).parse(read).root_node
    if root.has_error or time.thread_time() >= deadline:
        return []
    return list(_Walk(source, language).members(root, 0, _MAX_NESTING))


class _Walk:
    def __init__(self, source: bytes, language: Language) -> None:
        self._source = source
        self._language = language

    def members(self, parent: Node, depth: int, nesting: int, lead: str = "") -> Iterator[Symbol]:
        language = self._language
        for node in parent.named_children if nesting else ():
            if node.type in language.wrappers:
                words = (each.type for each in node.children if each.type in _LEADING_WORDS)
                longer = lead + "".join(f"{word} " for word in words)
                yield from self.members(node, depth, nesting - 1, longer)
            elif node.type in language.containers:
                yield depth, self._signature(node, lead)
                if body := _body(node):
                    yield from self.members(body, depth + 1, nesting - 1)
            elif node.type in language.symbols or (
                node.type in language.bindings and self._is_shown(node, lead, depth)
            ):
                yield depth, self._signature(node, lead)

    def _is_shown(self, binding: Node, lead: str, depth: int) -> bool:
        name = self._text(_field(binding, "name", "left") or binding)
        match binding.type:
            case "assignment":
                annotated = depth > 0 and _field(binding, "type") is not None
                return (name.isupper() or annotated) and not name.startswith("_")
            case "const_spec" | "var_spec":
                return name[:1].isupper()
            case "const_item" | "static_item":
                return binding.children[0].type == "visibility_modifier"
        exported = lead.startswith("export") or name.startswith(("exports.", "module.exports"))
        value = _field(binding, "value", "right")
        return exported or (value is not None and value.type in _FUNCTIONS)

    def _signature(self, node: Node, lead: str) -> str:
        text = " ".join(f"{lead}{self._text(node, _signature_end(node))}".split())
        text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")").rstrip(" :;={")
        return text if len(text) <= _MAX_SIGNATURE else f"{text[: _MAX_SIGNATURE - 1]}…"

    def _text(self, node: Node, end: int | None = None) -> str:
        return self._source[node.start_byte : end or node.end_byte].decode(errors="replace")


def _signature_end(node: Node) -> int:
    """Where the body or the value begins. A value that is a function keeps its parameters."""
    if node.type in ("type_alias_declaration", "type_alias_statement"):
        return node.end_byte
    rest = _body(node) or _field(node, "value", "right")
    if rest is None:
        return node.end_byte
    if rest.type in _FUNCTIONS and node.type not in _FUNCTIONS:
        return _signature_end(rest)
    if rest.type in _TYPES_WITH_MEMBERS:
        return rest.children[0].end_byte
    before = rest.prev_sibling
    while before and before.is_extra:
        before = before.prev_sibling
    return before.end_byte if before else rest.start_byte


def _body(node: Node) -> Node | None:
    if node.type == "type_spec":
        written = _field(node, "type")
        return written if written and written.type in _TYPES_WITH_MEMBERS else None
    return _field(node, "body")


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)
