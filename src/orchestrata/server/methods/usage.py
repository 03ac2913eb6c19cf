"""The method on spending."""

from orchestrata.domain.model_requests import AskUsage, UsageReport
from orchestrata.domain.threads import off_loop
from orchestrata.ledger.spending import spending
from orchestrata.ledger.stamps import start_of_today
from orchestrata.server.caller import Caller
from orchestrata.server.methods.roles import configuration_of
from orchestrata.server.methods.table import TABLE


@TABLE.add("usage.report", token="read")
async def report(caller: Caller, params: AskUsage) -> UsageReport:
    by = tuple(dict.fromkeys(params.by))
    rows, total = await off_loop(spending, caller.ledger.path, params.days, by)
    _, today = caller.ledger.spent_since(start_of_today())
    limit = configuration_of(caller).settings.limits.usd_per_day
    return UsageReport(rows, total, round(today, 9), limit)
