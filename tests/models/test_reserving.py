"""At these prices, a call of the samples costs $1."""

import asyncio
import base64
import random

import pytest
from models.rig import HANG, Budget
from models.samples import CHAT, event

from orchestrata.config.settings import ModelPrice
from orchestrata.models import account

DOLLAR_A_CALL = ModelPrice(0, 1e6 / 20)
EXACT, FAR_TOO_HIGH = {"max_tokens": 20}, {"max_tokens": 20_000}


async def shared(network, usd, runs):
    provider, budget = await network.provider("a", price=DOLLAR_A_CALL), Budget()
    budget.usd = usd
    return provider, budget, [await network.run(provider, budget=budget) for _ in range(runs)]


async def test_parallel_runs_pass_a_shared_limit_by_less_than_one_call(network):
    provider, budget, runs = await shared(network, 4.5, 8)
    replies = await asyncio.gather(*(run.call(EXACT) for run in runs for _ in range(4)))
    assert [reply.status for reply in replies].count(200) == len(provider.received) == 5
    assert sum(call.charged_usd for call in budget.calls) == 5


async def test_calls_that_are_far_from_a_limit_run_together(network):
    provider, _, runs = await shared(network, 100, 8)
    provider.stream(go_on := asyncio.Event(), *CHAT.events)
    calls = asyncio.gather(*(run.call(EXACT) for run in runs))
    for _ in runs:
        await asyncio.wait_for(provider.arrivals.acquire(), 10)
    go_on.set()
    await calls


async def test_a_high_estimate_stops_nothing(network):
    _, _, runs = await shared(network, 7.5, 8)
    replies = await asyncio.gather(*(run.call(FAR_TOO_HIGH) for run in runs))
    assert [reply.status for reply in replies] == [200] * 8


async def test_a_failed_or_cancelled_call_gives_its_reservation_back(network):
    provider, _, (first, second) = await shared(network, 500, 2)
    provider.fail(400, times=1)
    await first.call(FAR_TOO_HIGH)
    provider.stream(CHAT.events[0], HANG)
    await first.open(FAR_TOO_HIGH)
    provider.stream(*CHAT.events)
    waiting = asyncio.create_task(second.call(FAR_TOO_HIGH))
    await first.serving.aclose()
    assert (await asyncio.wait_for(waiting, 10)).status == 200


@pytest.mark.parametrize(
    ("body", "read", "written"),
    [
        ({}, 1, 100_000),
        (
            EXACT | {"text": base64.b64encode(random.Random(1).randbytes(99_999)).decode()},
            99_999,
            2,
        ),
    ],
    ids=["a long answer", "dense input"],
)
async def test_unusually_costly_calls_also_pass_a_limit_by_one(network, body, read, written):
    provider, budget = await network.provider("a", price=ModelPrice(10, 10)), Budget()
    usage = {"prompt_tokens": read, "completion_tokens": written}
    provider.stream(event({"choices": [], "usage": usage}), CHAT.events[-1])
    budget.usd = 1.5
    runs = [await network.run(provider, budget=budget) for _ in range(6)]
    await asyncio.gather(*(run.call(body) for run in runs))
    assert len(provider.received) == 2


async def test_a_call_that_waits_its_turn_says_so_and_is_not_sent_once_abandoned(
    network, monkeypatch
):
    monkeypatch.setattr(account, "_QUIET_SECONDS", 0.01)
    provider, _, (first, second) = await shared(network, 500, 2)
    provider.stream(CHAT.events[0], go_on := asyncio.Event(), *CHAT.events[1:])
    reply = await first.open(FAR_TOO_HIGH)
    waiting = asyncio.create_task(second.call(FAR_TOO_HIGH))
    async with asyncio.timeout(10):
        while not network.delays:
            await asyncio.sleep(0.01)
    waiting.cancel()
    await asyncio.sleep(0.05)
    go_on.set()
    await reply.read()
    assert (await second.call(FAR_TOO_HIGH)).status == 200
    assert len(provider.received) == 2
