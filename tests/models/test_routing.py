import asyncio
import re
import time

import aiohttp
import pytest
from models.rig import BREAK, HANG
from models.samples import CHAT, GEMINI, MESSAGES, RESPONSES, event

from orchestrata.config.settings import FREE, ModelPrice
from orchestrata.models import health
from orchestrata.models.signatures import UNSIGNED

WHOLE = b"".join(CHAT.events)
HOUR = {"Retry-After": "3600"}


def counts(*providers):
    return [len(each.received) for each in providers]


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        *((status, str(status)) for status in (402, 404, 429, 500, 529)),
        (401, "rejected the API key"),
        (400, "a-1 is not a valid model ID"),
        ([HANG], "in time"),
        ([b": still here\n\n", HANG], "in time"),
        ([b": still here\n\n", BREAK], "broke off"),
        ([b": still here\n\n", event({"error": {"code": 503, "message": "Busy"}})], "Busy"),
        ([b""], "empty"),
    ],
)
async def test_a_failure_before_the_first_byte_goes_to_the_backup_for_good(
    network, failure, reason
):
    patience = 0.2 if reason == "in time" else None
    main, backup = (
        await network.provider("a", first_byte_timeout=patience),
        await network.provider("b"),
    )
    main.fail(failure, reason if failure == 400 else "No.") if isinstance(
        failure, int
    ) else main.stream(*failure)
    run = await network.run(main, backup)

    assert [(await run.call({"stream": True})).data for _ in range(2)] == [WHOLE] * 2

    assert counts(main, backup) == [1, 2]
    assert backup.received[0].body["model"] == run.budget.calls[-1].model == "b-1"
    [fallback] = network.fallbacks
    assert (fallback.source, fallback.target) == ("a/a-1", "b/b-1")
    assert reason in fallback.reason
    assert (run.lease.last_error, run.lease.stopped.done()) == (None, False)


async def test_a_break_after_the_first_byte_is_charged_and_only_the_retry_moves(network):
    main, backup = await network.providers("ab")
    main.stream(*CHAT.events[:2], BREAK)
    run = await network.run(main, backup)
    with pytest.raises(aiohttp.ClientPayloadError):
        await run.call()
    assert (counts(main, backup), run.budget.calls[0].charged_usd > 0) == ([1, 0], True)
    assert (await run.call()).data == WHOLE
    assert "broke off" in network.fallbacks[0].reason


async def test_a_bad_request_is_not_sent_again(network):
    main, backup = await network.providers("ab")
    main.fail(400, "The prompt is too long.")
    run = await network.run(main, backup)
    assert [(await run.call()).status for _ in range(5)] == [400] * 5
    assert counts(main, backup) == [5, 0]


async def test_a_breaker_opens_for_every_run_and_closes_after_one_good_probe(network, monkeypatch):
    main, backup = await network.providers("ab")
    main.fail(500, times=health.STRIKES_TO_OPEN)
    for _ in range(5):
        await (await network.run(main, backup)).call()
    assert (counts(main, backup), len(network.fallbacks)) == ([3, 5], 5)

    later = network.health.hold(main.route).until - time.time()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + later)
    main.stream(go_on := asyncio.Event(), *CHAT.events)
    probe = asyncio.create_task((await network.run(main, backup)).call())
    for _ in range(4):
        await main.arrivals.acquire()
    await (await network.run(main, backup)).call()
    go_on.set()
    await probe
    await (await network.run(main, backup)).call()
    assert counts(main, backup) == [5, 6]


async def test_a_short_limit_is_waited_out_for_as_long_as_the_provider_says(network, monkeypatch):
    monkeypatch.setattr(health, "FIRST_BACKOFF_SECONDS", 0.001)
    [only] = await network.providers("a")
    only.fail(429, headers={"retry-after-ms": "300"}, times=1)
    run, started = await network.run(only), time.time()
    assert (await run.call()).data == WHOLE
    assert (time.time() - started >= 0.3, counts(only), len(run.budget.calls)) == (True, [2], 1)
    [delay] = network.delays
    assert "status 429" in delay.reason and "a/a-1 will be tried again at" in delay.reason


async def test_a_limit_that_never_lifts_ends_the_run(network, monkeypatch):
    monkeypatch.setattr(health, "FIRST_BACKOFF_SECONDS", 0.001)
    [only] = await network.providers("a")
    only.fail(429)
    run = await network.run(only)
    assert (await run.call()).status == 429
    assert (run.lease.exhausted, counts(only)) == (True, [health.MAX_LIMITS_IN_A_ROW + 1])


async def test_with_every_route_down_the_error_lists_each_and_its_time(network):
    main, backup = await network.providers("ab")
    main.fail(429, headers=HOUR)
    backup.fail(529, "Overloaded")
    run = await network.run(main, backup)
    reply = await run.call()
    listed = r"a/a-1 will be tried again .*at \d\d:\d\d.*b/b-1 will be tried again at the next call"
    assert reply.status == 503 and re.search(listed, reply.data.decode())
    assert re.search(listed, run.lease.last_error) and "Overloaded" in run.lease.last_error
    assert not run.lease.stopped.done()


async def test_exhausted_routes_end_a_run_but_only_one_call_of_a_lasting_grant(network):
    providers = await network.providers("ab")
    for each in providers:
        each.fail(429, headers=HOUR, times=1)
    run, lasting = await network.run(*providers), await network.run(*providers, lasting=True)
    assert ((await run.call()).status, run.lease.exhausted) == (429, True)
    reply = await lasting.call()
    assert (reply.status, counts(*providers)) == (429, [1, 1])
    assert 3500 < int(reply.headers["Retry-After"]) <= 3600
    network.health.reset()
    assert (await lasting.call()).data == WHOLE


async def test_a_quota_that_ends_inside_a_stream_ends_the_run(network):
    [only] = await network.providers("a", RESPONSES)
    failed = {"type": "response.failed", "response": {"error": {"code": "insufficient_quota"}}}
    only.stream(*RESPONSES.events[:2], event(failed))
    run = await network.run(only)
    await run.call()
    assert run.lease.exhausted


async def test_free_only_calls_no_paid_or_unpriced_model_whatever_is_named(network):
    paid, unpriced = await network.provider("a"), await network.provider("b", price=None)
    free = await network.provider("c", price=FREE, sanitise=False)
    run = await network.run(paid, unpriced, free, free_only=True)
    run.budget.usd = 0
    await run.call({"model": "gpt-5", "models": ["openai/gpt-5"], "preset": "dear"})
    assert (free.received[0].body, run.budget.calls[0].usage.usd) == ({"model": "c-1"}, 0)
    free.fail(503, headers=HOUR)
    await run.call()
    assert (counts(paid, unpriced), run.lease.exhausted) == ([0, 0], True)


async def test_a_model_in_the_path_is_replaced_too(network):
    [only] = await network.providers("a", GEMINI)
    await (await network.run(only)).call()
    assert only.received[0].target == "/v1beta/models/a-1:streamGenerateContent?alt=sse"


@pytest.mark.parametrize(
    ("strategy", "served"),
    [
        ("priority", [8, 0, 0]),
        ("cheapest", [0, 8, 0]),
        ("best_quality", [0, 0, 8]),
        ("round_robin", [4, 2, 2]),
        ("least_loaded", [4, 2, 2]),
    ],
)
async def test_a_strategy_places_each_run_once(network, strategy, served):
    providers = [
        await network.provider("a", price=ModelPrice(1, 9)),
        await network.provider("b", price=ModelPrice(2, 2), quality=0.5),
        await network.provider("c", price=ModelPrice(3, 3), quality=0.9),
    ]
    for _ in range(4):
        run = await network.run(*providers, strategy=strategy)
        await run.call()
        await run.call()
    assert (counts(*providers), network.fallbacks) == (served, [])


async def test_a_route_is_less_loaded_once_its_run_has_ended(network):
    providers = await network.providers("ab")
    for _ in range(2):
        run = await network.run(*providers, strategy="least_loaded")
        await run.call()
        await run.serving.aclose()
    assert counts(*providers) == [2, 0]


async def test_fastest_times_each_route_and_then_keeps_to_the_quickest(network):
    slow, quick = await network.providers("ab")
    slow.stream(go_on := asyncio.Event(), *CHAT.events)
    run = await network.run(slow, quick, strategy="fastest", lasting=True)
    asyncio.get_running_loop().call_later(2, go_on.set)
    for _ in range(4):
        await run.call()
    assert counts(slow, quick) == [1, 3]


def thought(sample, signature):
    """A conversation that holds signed reasoning, and the same once that has been taken out."""
    text, call = {"type": "text", "text": "Hi"}, {"type": "function_call", "call_id": "c"}
    if sample is MESSAGES:
        signed = [{"type": "thinking", "signature": signature}, text]
        return [{"messages": [{"content": blocks}]} for blocks in (signed, [text])]
    if sample is RESPONSES:
        signed = [{"type": "reasoning", "encrypted_content": signature}, call | {"id": "fc_1"}]
        return {"input": signed}, {"input": [call]}
    if sample is CHAT:
        return {"messages": [{"reasoning_details": [{"data": signature}]}]}, {"messages": [{}]}
    return [{"contents": [{"parts": [{"thoughtSignature": s}]}]} for s in (signature, UNSIGNED)]


@pytest.mark.parametrize("sample", [MESSAGES, RESPONSES, CHAT, GEMINI], ids=lambda s: s.path)
async def test_signed_reasoning_goes_back_only_to_the_route_that_made_it(network, sample):
    main, backup = await network.providers("ab", sample)
    main.stream(b'data: {"signature": "of\\/a"}\n\n', *sample.events)
    signed, unsigned = thought(sample, "of/a")
    run = await network.run(main, backup)
    await run.call()
    await run.call(signed)
    main.fail(500)
    await run.call(signed)
    assert signed.items() <= main.received[1].body.items()
    assert unsigned.items() <= backup.received[0].body.items()
