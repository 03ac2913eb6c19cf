"""Git's patch, as files and numbered lines. Whatever is not shown is counted."""

import codecs
import re

from orchestrata.domain.diffs import FileDiff, Line, Span
from orchestrata.domain.errors import UsageError
from orchestrata.server.views.highlighting import highlight

_FILE_LINES = 1_000
_FIRST_LINES = 3_000
_LINE_CHARS = 10_000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_UNTOLD = ("index ", "--- ", "+++ ", "similarity index ")


def files_of(patch: str, only: int | None, start: int) -> list[FileDiff]:
    # Only a line feed ends a line, and a file's own lines each start with a sign.
    parts = f"\n{patch}".removesuffix("\n").split("\ndiff --git ")[1:]
    if only is not None:
        if only >= len(parts):
            raise UsageError(f"The change has no file at place {only}.", "Ask for the whole again.")
        parts = [parts[only]]
    files, room = [], _FIRST_LINES
    for part in parts:
        files.append(_file(part.split("\n"), start, min(room, _FILE_LINES)))
        room -= len(files[-1].lines)
    highlight(files)
    return files


def _file(texts: list[str], start: int, room: int) -> FileDiff:
    first = next((n for n, text in enumerate(texts) if text.startswith("@@")), len(texts))
    names, body = texts[0], texts[first:]
    # Unless it is renamed, the two names are as long as each other.
    file = FileDiff(path=_unquoted(names[: len(names) // 2])[2:], notes=[], lines=[])
    for text in texts[1:first]:
        if text.startswith("rename from "):
            file.renamed_from = _unquoted(text.removeprefix("rename from "))
        elif text.startswith("rename to "):
            file.path = _unquoted(text.removeprefix("rename to "))
        elif text.startswith("Binary files "):
            file.notes.append("binary")
        elif not text.startswith(_UNTOLD):
            file.notes.append(text.replace("file mode 100644", "file"))
    file.added = sum(text.startswith("+") for text in body)
    file.removed = sum(text.startswith("-") for text in body)
    file.lines = _numbered(body[: start + room], start)
    file.more = max(0, len(body) - start - room)
    return file


def _numbered(texts: list[str], start: int) -> list[Line]:
    lines: list[Line] = []
    old = new = 0
    for place, text in enumerate(texts):
        sign, rest = text[:1], text[1:]
        if hunk := _HUNK.match(text):
            line, rest = Line("hunk", []), text
            old, new = int(hunk[1]), int(hunk[2])
        elif sign == "+":
            line, new = Line("added", [], new=new), new + 1
        elif sign == "-":
            line, old = Line("removed", [], old=old), old + 1
        elif sign == "\\":
            line = Line("note", [])
        else:
            line, old, new = Line("same", [], old, new), old + 1, new + 1
        if place >= start:
            line.spans, line.cut = [Span(rest[:_LINE_CHARS])], max(0, len(rest) - _LINE_CHARS)
            lines.append(line)
    return lines


def _unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="backslashreplace")
