"""Spending, as series that a chart can draw."""

from datetime import date, timedelta

from orchestrata.domain.model_requests import Spent, UsageReport
from orchestrata.domain.views import AskSpending, Series, Spending


def spending_of(daily: list[Spent], totals: UsageReport, params: AskSpending) -> Spending:
    today = date.today()
    days = [str(today - timedelta(back)) for back in reversed(range(params.days))]
    cells = {(getattr(row, params.by), row.day): row for row in daily}

    def series(total: Spent) -> Series:
        name = getattr(total, params.by)
        rows = [cells.get((name, day)) for day in days]
        usd = [row.charged_usd if row else 0 for row in rows]
        tokens = [row.input_tokens + row.output_tokens if row else 0 for row in rows]
        return Series(name, usd, tokens, total)

    dearest = sorted(totals.rows, key=lambda row: row.charged_usd, reverse=True)
    return Spending(
        days, list(map(series, dearest)), totals.total, totals.today_usd, totals.usd_per_day
    )
