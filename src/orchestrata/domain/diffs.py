"""A change, cut into files and highlighted lines."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from orchestrata.domain.requests import OneTask

Style = Literal["", "keyword", "string", "number", "comment", "name", "type"]
Place = Annotated[int, Meta(ge=0)]


class Span(Struct, frozen=True, array_like=True):
    """`changed` marks the part in which a line differs from the one that it replaces."""

    text: str
    style: Style = ""
    changed: bool = False


class Line(Struct, omit_defaults=True):
    """`old` and `new` are its line numbers. `cut` counts the characters left off its end."""

    kind: Literal["hunk", "same", "added", "removed", "note"]
    spans: list[Span]
    old: int | None = None
    new: int | None = None
    cut: int = 0


class FileDiff(Struct, kw_only=True):
    """`notes` are git's remarks on modes and binary files. `more` counts the lines not given."""

    path: str
    renamed_from: str | None = None
    notes: list[str]
    added: int = 0
    removed: int = 0
    lines: list[Line]
    more: int = 0


class ShowDiff(OneTask, frozen=True):
    """Every file with its first lines, or the file with the index `file` from its line `start`.

    `left_out` asks for the saved files that are not part of the change.
    """

    left_out: bool = False
    file: Place | None = None
    start: Place = 0


class Diff(Struct, frozen=True):
    commit: str | None
    files: list[FileDiff]
