"""Writing to the terminal. Results go to stdout and all else to stderr, always as plain text."""

import sys
from collections.abc import Sequence

import click
import msgspec

from orchestrata.domain.text import printable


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


def can_prompt() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
