"""Writing to the terminal. Results go to stdout and all else to stderr, always as plain text."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click
import msgspec

from orchestrata.domain.text import printable

if TYPE_CHECKING:
    from rich.live import Live

    from orchestrata.cli.progress import DelayedSpinner

# What is redrawing itself on the terminal now.
live_lines: list["Live | DelayedSpinner"] = []


def ready_streams() -> None:
    """One that is closed gets a stand-in, and what a terminal cannot show is spelt out."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        elif mode == "w":
            getattr(sys, name).reconfigure(errors="backslashreplace")


def say(text: str = "", colour: str | None = None, *, err: bool = False) -> None:
    text = printable(text)
    click.echo(click.style(text, fg=colour) if colour else text, err=err)


def note(text: str, colour: str | None = None) -> None:
    say(text, colour, err=True)


def say_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


@contextlib.contextmanager
def without_live_line() -> Iterator[None]:
    """It would draw over a prompt."""
    for live in live_lines:
        live.stop()
    yield
    for live in live_lines:
        live.start(refresh=True)


def can_prompt() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
