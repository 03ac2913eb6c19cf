"""A program that reads paths with texts, and prints each text's styles with their lengths."""

import functools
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


def _style(token: Any) -> str:
    return next((name for name, kinds in _STYLES if any(token in kind for kind in kinds)), "")


def _runs(path: str, text: str) -> list[tuple[str, int]]:
    lexer = _lexer(path)
    tokens = lexer.get_tokens_unprocessed(text) if lexer else ()
    return [(_style(token), len(part)) for _, token, part in tokens]


if __name__ == "__main__":
    json.dump([_runs(path, text) for path, text in json.load(sys.stdin.buffer)], sys.stdout)
