"""Fitting the symbols of many files into a budget."""

from collections.abc import Iterable

from orchestrata.domain.text import counted
from orchestrata.kernel.outline.languages import language_of

# Files take turns, so that one long file cannot crowd out the rest.
_SYMBOLS_A_TURN = 8

# A file's path, and its symbols: each with its depth.
Outlined = tuple[str, list[tuple[int, str]]]


def outline(files: Iterable[tuple[str, bytes]], budget_chars: int, *, unread: int = 0) -> str:
    """A file that does not parse is left out. `unread` more files count among those cut."""
    from orchestrata.kernel.outline.symbols import symbols_of

    parsed = (
        (path, symbols_of(content, language))
        for path, content in files
        if (language := language_of(path))
    )
    found = [(path, symbols) for path, symbols in parsed if symbols]
    total = sum(len(symbols) for _, symbols in found)
    whole = _rendered(found, _cut_note(0, unread))
    if len(whole) <= budget_chars:
        return whole if found else ""
    kept = _fitting(found, budget_chars - len(_cut_note(total, len(found) + unread)))
    cut = total - sum(len(symbols) for _, symbols in kept)
    return _rendered(kept, _cut_note(cut, len(found) - len(kept) + unread)) if kept else ""


def _fitting(found: list[Outlined], room: int) -> list[Outlined]:
    """Within a file, outer symbols come first, so a method is never shown without its class."""
    queue = sorted(
        (rank // _SYMBOLS_A_TURN, file, rank, position)
        for file, (_, symbols) in enumerate(found)
        for rank, (_, position) in enumerate(sorted((s[0], n) for n, s in enumerate(symbols)))
    )
    chosen: dict[int, list[int]] = {}
    for _, file, rank, position in queue:
        path, symbols = found[file]
        room -= len(_line(*symbols[position])) + (0 if rank else len(path) + 1)
        if room < 0:
            break
        chosen.setdefault(file, []).append(position)
    return [
        (found[file][0], [found[file][1][position] for position in sorted(positions)])
        for file, positions in chosen.items()
    ]


def _rendered(files: list[Outlined], note: str) -> str:
    blocks = (f"{path}\n{''.join(_line(*each) for each in symbols)}" for path, symbols in files)
    return f"{''.join(blocks)}{note}".rstrip("\n")


def _line(depth: int, signature: str) -> str:
    return f"{'  ' * (depth + 1)}{signature}\n"


def _cut_note(symbols: int, files: int) -> str:
    counts = ((symbols, "symbol"), (files, "whole file"))
    cut = [counted(count, noun) for count, noun in counts if count]
    return f"(Cut for size: {', '.join(cut)}.)" if cut else ""
