"""The board and its cards, in words."""

import itertools
import shutil
import sys
import textwrap

from msgspec.structs import replace

from orchestrata.cli.output import say, say_json, say_table
from orchestrata.cli.render import show_facts, show_next
from orchestrata.domain.records import Task
from orchestrata.domain.teams import COLUMNS
from orchestrata.domain.text import one_line, printable

_NARROWEST = 16
_LATEST_DONE = 10


def show_card(card: Task, as_json: bool, *, in_full: bool = False) -> None:
    if as_json:
        say_json(card)
        return
    show_facts(card if in_full else replace(card, summary=""))
    if in_full and card.card_spec and card.card_spec != card.summary:
        say(f"\nSpec:\n{card.card_spec}")
    for message in card.messages if in_full else ():
        say(f"\n{message.author}, {message.about}", "cyan")
        if message.text:
            say(textwrap.indent(message.text, "  "))
    show_next(card)


def show_board(cards: list[Task]) -> None:
    """Columns side by side on a terminal, in as many bands as its width needs."""
    if not sys.stdout.isatty():
        rows = [(c.id, column, c.title) for column in COLUMNS for c in cards if c.column == column]
        say_table([("CARD", "COLUMN", "TITLE"), *rows])
        return
    from rich.cells import chop_cells, set_cell_size

    screen = shutil.get_terminal_size().columns
    across = next((n for n in (8, 4, 2) if screen // n >= _NARROWEST + 3), 1)
    width = max(screen // across - 3, 1)
    for first in range(0, len(COLUMNS), across):
        stacks = []
        for column in COLUMNS[first : first + across]:
            held = [card for card in cards if card.column == column]
            lines = [f"{column} {len(held) or ''}", "─" * width]
            for card in held[-_LATEST_DONE:] if column == "done" else held:
                title = textwrap.wrap(printable(one_line(card.title, 200)), width)
                state = (
                    [] if card.waiting_for == "board" or column == "done" else [f"({card.status})"]
                )
                lines += [
                    card.id,
                    *(cell for line in title for cell in chop_cells(line, width)),
                    *state,
                    "",
                ]
            stacks.append(lines)
        for row in itertools.zip_longest(*stacks, fillvalue=""):
            say(" │ ".join(set_cell_size(cell, width) for cell in row).rstrip())
        say()
