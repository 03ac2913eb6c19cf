"""Colours for a diff's lines. A lexer only names styles: the text is always the patch's own."""

import bisect
import itertools
import logging
import subprocess
from collections.abc import Iterator
from os.path import commonprefix

import msgspec

from orchestrata.config.own_programs import answer_of
from orchestrata.domain.diffs import FileDiff, Line, Span, Style

# An agent's text can keep a lexer's patterns busy for hours, and only a process can be stopped.
_PROGRAM = "orchestrata.server.views.lexing"
_LEXING_SECONDS = 5

Runs = list[tuple[Style, int]]
log = logging.getLogger(__name__)


def highlight(files: list[FileDiff]) -> None:
    """Each line comes as one span, and leaves as several."""
    sides = [(file.path, side) for file in files for side in _sides(file.lines)]
    texts = [(path, "".join(f"{line.spans[0].text}\n" for line in side)) for path, side in sides]
    styles: dict[int, Runs] = {}
    for (_, side), runs in zip(sides, _lexed(texts), strict=False):
        styles.update(zip(map(id, side), runs, strict=False))
    for file in files:
        changed = dict(_changed_parts(file.lines))
        for line in file.lines:
            text, part = line.spans[0].text, changed.get(id(line), range(0))
            line.spans = _spans(text, styles.get(id(line), []), part)


def _sides(lines: list[Line]) -> Iterator[list[Line]]:
    """Each hunk as it was and as it is, since only those read as a program."""
    for _, group in itertools.groupby(lines, lambda line: line.kind == "hunk"):
        hunk = list(group)
        for kind in ("removed", "added"):
            if any(line.kind == kind for line in hunk):
                yield [line for line in hunk if line.kind in (kind, "same")]


def _lexed(texts: list[tuple[str, str]]) -> list[list[Runs]]:
    """For each text, the runs of each line."""
    if not texts:
        return []
    try:
        query = msgspec.json.encode(texts)
        output = answer_of(_PROGRAM, query, _LEXING_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("A diff is shown without colours: %s", error)
        return []
    return msgspec.json.decode(output, type=list[list[Runs]])


def _changed_parts(lines: list[Line]) -> Iterator[tuple[int, range]]:
    """Where some lines are replaced by as many, what lies between each pair's common ends."""
    runs = [list(run) for _, run in itertools.groupby(lines, lambda line: line.kind)]
    for before, after in itertools.pairwise(runs):
        if (before[0].kind, after[0].kind, len(before)) != ("removed", "added", len(after)):
            continue
        for pair in zip(before, after, strict=True):
            texts = [line.spans[0].text for line in pair]
            head = _alike(texts)
            tail = _alike([text[head:][::-1] for text in texts])
            if 3 * (head + tail) >= max(map(len, texts)):
                for line, text in zip(pair, texts, strict=True):
                    yield id(line), range(head, len(text) - tail)


def _alike(texts: list[str]) -> int:
    """How many characters they all start with."""
    return len(commonprefix(texts))  # noqa: RUF071


def _spans(text: str, runs: Runs, changed: range) -> list[Span]:
    ends = [*itertools.accumulate(length for _, length in runs)]
    cuts = {0, len(text), *ends, *((changed.start, changed.stop) if changed else ())}
    spans = []
    for start, end in itertools.pairwise(sorted(cut for cut in cuts if cut <= len(text))):
        place = bisect.bisect_right(ends, start)
        style = runs[place][0] if place < len(runs) else ""
        spans.append(Span(text[start:end], style, start in changed))
    return spans
