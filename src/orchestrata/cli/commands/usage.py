from typing import get_args

import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.cli.render import money
from orchestrata.domain.model_requests import MAX_DAYS, AskUsage, Grouping, Spent, UsageReport
from orchestrata.domain.text import counted
from orchestrata.domain.usage import Usage

_HEADINGS = ("CALLS", "INPUT", "CACHED", "OUTPUT", "COST")


@click.command()
@click.option(
    "--by",
    type=click.Choice(get_args(Grouping)),
    multiple=True,
    help="Group by this alone. Repeatable; by default, all four.",
)
@click.option(
    "--days",
    metavar="N",
    type=click.IntRange(1, MAX_DAYS),
    default=30,
    help="Go back this many days, today included; 30 by default.",
)
@common.json_option
def usage(by: tuple[Grouping, ...], days: int, as_json: bool) -> None:
    """Show the tokens and money spent, in every project."""
    by = tuple(dict.fromkeys(by or get_args(Grouping)))
    report = common.connect().call("usage.report", AskUsage(by, days), UsageReport)
    if as_json:
        say_json(report)
        return
    if not report.rows:
        note(f"No model was called in the last {counted(days, 'day')}.")
        return
    rows = [(*(getattr(row, name) or "-" for name in by), *_cells(row)) for row in report.rows]
    total = ("total", *[""] * (len(by) - 1), *_cells(report.total))
    say_table([(*map(str.upper, by), *_HEADINGS), *rows, total])
    if report.total.usd is None:
        say("\n* A price is unknown, so a ceiling rate is counted.")
    say(f"\nToday: {_dollars(report.today_usd)} of {_dollars(report.usd_per_day)}")


def _cells(row: Spent) -> tuple[str, ...]:
    counts = (row.calls, row.input_tokens, row.cache_read_tokens, row.output_tokens)
    return *(f"{count:,}" for count in counts), _dollars(row.charged_usd) + "*" * (row.usd is None)


def _dollars(usd: float) -> str:
    return money(Usage(usd=usd))
