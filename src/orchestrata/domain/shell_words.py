"""Splitting a command as `shlex.split` does, but in linear time: `shlex` is quadratic."""

import re

_PIECE = re.compile(
    r"""(?P<gap>[ \t\r\n]+)|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]++|\\.)*+)\""""
    r"""|\\(?P<escaped>.)|(?P<bare>[^ \t\r\n'"\\]+)|(?P<open>.)""",
    re.DOTALL,
)
_ESCAPED = re.compile(r'\\(["\\])')


def words_of(command: str) -> list[str]:
    """Raises `ValueError` if a quote or an escape is left open."""
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(command):
        match kind := piece.lastgroup:
            case "open" | None:
                raise ValueError("No closing quotation")
            case "gap":
                words.append([])
            case "double":
                words[-1].append(_ESCAPED.sub(r"\1", piece[kind]))
            case _:
                words[-1].append(piece[str(kind)])
    return ["".join(word) for word in words if word]
