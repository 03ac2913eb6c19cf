"""What was spent, and on which models. Each query has its own connection, for use in a thread."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import msgspec

from orchestrata.domain.model_requests import Grouping, Spent
from orchestrata.ledger.reading import reading

_COUNTS = ("calls", "input_tokens", "output_tokens", "cache_read_tokens")
_SUMS = (
    *(f"coalesce(sum({name}), 0) AS {name}" for name in _COUNTS),
    "CASE WHEN total(unpriced) = 0 THEN round(total(usd), 9) END AS usd",
    "round(total(charged_usd), 9) AS charged_usd",
)
_OUTCOMES = """
    SELECT provider, model, sum(passed), count(*) FROM (
        SELECT provider, model, json_extract(record, '$.passed') AS passed FROM (
            SELECT run_id, provider, model, max(written) FROM (
                SELECT run_id, provider, model, sum(output_tokens) AS written
                FROM usage GROUP BY run_id, provider, model
            ) GROUP BY run_id
        ) JOIN runs ON runs.id = run_id
    ) WHERE passed IS NOT NULL GROUP BY provider, model
"""


def spending(ledger: Path, days: int, by: Sequence[Grouping]) -> tuple[list[Spent], Spent]:
    """The groups, and their total. A call is of the day that this machine's clock then showed."""
    with reading(ledger) as database:
        database.row_factory = sqlite3.Row
        [total] = _sums(database, days, ())
        return _sums(database, days, by) if total.calls else [], total


def outcomes(ledger: Path) -> dict[tuple[str, str], tuple[int, int]]:
    """By provider and model: the runs that passed, and all that were judged.

    A run counts for the model that wrote the most in it.
    """
    with reading(ledger) as database:
        return {(row[0], row[1]): (row[2], row[3]) for row in database.execute(_OUTCOMES)}


def _sums(database: sqlite3.Connection, days: int, by: Sequence[Grouping]) -> list[Spent]:
    groups = ", ".join(by)
    rows = database.execute(
        f"SELECT {', '.join([*by, *_SUMS])} FROM daily_usage"
        " WHERE day > date('now', 'localtime', ?)"
        + (f" GROUP BY {groups} ORDER BY {groups}" if by else ""),
        (f"-{days} days",),
    )
    return [msgspec.convert(dict(row), Spent) for row in rows]
