"""A program that reads paths with texts, and prints each line's styles with their lengths."""

import functools
import itertools
import json
import sys
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String

_STYLES = (
    ("comment", (Comment,)),
    ("string", (String,)),
    ("type", (Keyword.Type, Name.Class, Name.Builtin, Name.Tag, Name.Exception)),
    ("number", (Number, Keyword.Constant, Name.Constant)),
    ("keyword", (Keyword, Operator.Word)),
    ("name", (Name.Function, Name.Decorator, Name.Attribute)),
)


@functools.cache
def _lexer(path: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(path)
    return kind() if kind else None


@functools.cache
def _style(token: Any) -> str:
    return next((name for name, kinds in _STYLES if any(token in kind for kind in kinds)), "")


def _runs(path: str, text: str) -> list[list[tuple[str, int]]]:
    lexer = _lexer(path)
    tokens = lexer.get_tokens_unprocessed(text) if lexer else ()
    lines: list[list[tuple[str, int]]] = [[]]
    for style, alike in itertools.groupby(tokens, lambda token: _style(token[1])):
        first, *later = "".join(part for _, _, part in alike).split("\n")
        lines[-1].append((style, len(first)))
        lines += [[(style, len(part))] for part in later]
    return lines


if __name__ == "__main__":
    print(json.dumps([_runs(path, text) for path, text in json.load(sys.stdin.buffer)]))
