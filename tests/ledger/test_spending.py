import pytest
from msgspec.structs import replace

from orchestrata.domain.events import ModelCall
from orchestrata.domain.usage import Usage
from orchestrata.kernel.agents.owner_budget import event_of
from orchestrata.ledger.spending import spending
from orchestrata.ledger.stamps import start_of_today
from support.formats import install, opened, rows

SUMS = "SELECT count(*), sum(input_tokens), total(charged_usd) FROM usage"


def call(model, usd, days_back=0):
    event = event_of("me", ModelCall("p", model, Usage(10, 2, 5, usd), usd or 9))
    return replace(event, project="mine", ts=start_of_today(days_back))


async def test_each_days_sums_hold_the_calls_of_an_older_format_and_later_ones(tmp_path):
    async with opened(path := install(1, tmp_path)) as ledger:
        await ledger.writer.write(
            call("a", 1), call("a", 2), call("a", 4, 5), call("b", 1), call("b", None)
        )

    _, total = spending(path, 100_000, ())
    assert [(total.calls, total.input_tokens, pytest.approx(total.charged_usd))] == rows(path, SUMS)

    def mine(days):
        found, _ = spending(path, days, ("project", "model"))
        return [(r.model, r.calls, r.usd, r.charged_usd) for r in found if r.project == "mine"]

    assert mine(3) == [("p/a", 2, 3, 3), ("p/b", 2, None, 10)]
    assert mine(9)[0] == ("p/a", 3, 7, 7)
