"""What was spent, in groups."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import msgspec

from orchestrata.domain.model_requests import Grouping, Spent
from orchestrata.ledger.reading import reading

_GROUPS: dict[Grouping, str] = {
    "day": "date(ts, 'localtime')",
    "project": "project",
    "agent": "agent",
    "model": "provider || '/' || model",
}
_SUMS = (
    "count(*) AS calls",
    *(
        f"coalesce(sum({kind}_tokens), 0) AS {kind}_tokens"
        for kind in ("input", "output", "cache_read")
    ),
    "CASE WHEN count(usd) = count(*) THEN round(total(usd), 9) END AS usd",
    "round(total(charged_usd), 9) AS charged_usd",
)


def spending(ledger: Path, since: str, by: Sequence[Grouping]) -> list[Spent]:
    """With no grouping, one row for all. It has its own connection, for use in a thread."""
    columns = ", ".join([*(f"{_GROUPS[name]} AS {name}" for name in by), *_SUMS])
    places = ", ".join(str(place + 1) for place in range(len(by)))
    grouped = f"GROUP BY {places} ORDER BY {places}" if by else ""
    with reading(ledger) as database:
        database.row_factory = sqlite3.Row
        rows = database.execute(f"SELECT {columns} FROM usage WHERE ts >= ? {grouped}", (since,))
        return [msgspec.convert(dict(row), Spent) for row in rows]
