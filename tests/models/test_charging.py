import asyncio
import json

import aiohttp
import pytest
from models.rig import HANG
from models.samples import CHAT, MESSAGES, RESPONSES, event

from orchestrata.domain.events import ModelCall
from orchestrata.domain.usage import Usage
from orchestrata.models.gateway import MAX_CALLS_IN_FLIGHT

USD = {
    "claude-sonnet-4-5": (70 * 3 + 20 * 3.75 + 10 * 6 + 40 * 0.3 + 20 * 15) / 1e6,
    "gpt-5": (100 * 1.25 + 40 * 0.125 + 20 * 10) / 1e6,
}


def exact_call(model):
    return ModelCall("acme", model, Usage(100, 20, 40, USD[model]), USD[model])


async def test_streamed_and_whole_replies_are_charged_alike(any_rig):
    await any_rig.call({"stream": True})
    any_rig.answer(json.dumps(any_rig.sample.whole).encode())
    await any_rig.call()
    assert any_rig.budget.calls == [exact_call(any_rig.sample.model)] * 2
    assert any_rig.lease.last_error is None


async def test_compaction_is_charged(start):
    rig = await start(RESPONSES)
    rig.answer(json.dumps(RESPONSES.whole).encode())
    await rig.call(path="/v1/responses/compact")
    assert rig.budget.calls == [exact_call("gpt-5")]


async def test_counting_tokens_is_free_and_is_not_inference(rig):
    rig.budget.calls_allowed = 0
    rig.answer(b'{"input_tokens": 9}')
    assert (await rig.call(path="/v1/messages/count_tokens")).data == b'{"input_tokens": 9}'
    rig.answer(status=404)
    await rig.call(path="/v1/messages/count_tokens")
    assert (rig.budget.calls, rig.lease.last_error, rig.lease.stopped.done()) == ([], None, False)


async def test_an_unknown_model_is_charged_at_the_ceiling(start):
    rig = await start(CHAT)
    await rig.call({"model": "home-made"})
    ceiling = (100 * 15 + 40 * 1.5 + 20 * 75) / 1e6
    assert rig.budget.calls == [ModelCall("acme", "home-made", Usage(100, 20, 40, None), ceiling)]


async def test_the_tier_that_served_the_call_sets_its_price(start):
    rig = await start(CHAT)
    await rig.call({"service_tier": "priority"})
    rig.answer(json.dumps(CHAT.whole | {"service_tier": "default"}).encode())
    await rig.call({"service_tier": "priority"})
    assert [call.charged_usd for call in rig.budget.calls] == [2 * USD["gpt-5"], USD["gpt-5"]]


async def test_a_chat_stream_is_made_to_report_its_usage(start):
    rig = await start(CHAT)
    await rig.call({"stream": True, "stream_options": {"include_usage": False, "other": 1}})
    await rig.call()
    assert rig.received[0].body["stream_options"] == {"include_usage": True, "other": 1}
    assert "stream_options" not in rig.received[1].body


async def test_a_background_response_is_run_in_the_foreground(start):
    rig = await start(RESPONSES)
    await rig.call({"background": True})
    assert rig.received[0].body == {"model": "gpt-5"}


async def test_the_last_event_waits_for_the_charge(any_rig):
    await any_rig.call()
    any_rig.budget.charging.clear()
    any_rig.budget.may_charge.clear()
    *early, last = any_rig.sample.events
    go_on = asyncio.Event()
    any_rig.stream(*early, go_on, last, HANG)
    reply = await any_rig.open()
    await reply.content.readexactly(len(b"".join(early)))
    go_on.set()
    await asyncio.wait_for(any_rig.budget.charging.wait(), 10)
    await any_rig.call(path="/a-round-trip-for-any-bytes-already-sent")
    assert reply.content.read_nowait() == b""
    any_rig.budget.may_charge.set()
    assert await reply.content.readexactly(len(last)) == last
    reply.close()


async def test_a_refusal_stops_the_run_before_the_provider_is_called(any_rig):
    any_rig.budget.calls_allowed = 1
    assert (await any_rig.call()).status == 200
    assert not any_rig.lease.stopped.done()
    assert (await any_rig.call()).status == 402
    assert (any_rig.lease.stopped.result(), len(any_rig.received)) == ("The limit is reached.", 1)


async def test_a_flood_of_calls_overshoots_only_by_those_in_flight(rig):
    rig.budget.calls_allowed = 1
    replies = await asyncio.gather(*(rig.call() for _ in range(300)))
    served = [reply for reply in replies if reply.status == 200]
    assert 1 <= len(served) == len(rig.received) == len(rig.budget.calls) <= MAX_CALLS_IN_FLIGHT


@pytest.mark.parametrize("events_seen", [0, 1])
async def test_a_harness_that_hangs_up_is_charged_in_full(any_rig, events_seen):
    events, go_on = any_rig.sample.events, asyncio.Event()
    any_rig.stream(*events[:events_seen], go_on, *events[events_seen:])
    opening = asyncio.create_task(any_rig.open())
    await any_rig.arrivals.acquire()
    if events_seen:
        (await opening).close()
    opening.cancel()
    await any_rig.call(path="/a-round-trip-for-the-hang-up")
    go_on.set()
    await any_rig.budget.charging.wait()
    await any_rig.serving.aclose()
    assert any_rig.budget.calls == [exact_call(any_rig.sample.model)]


async def test_leaving_cancels_and_charges_a_stream_in_flight(any_rig):
    any_rig.stream(*any_rig.sample.events[:2], HANG)
    reply = await any_rig.open()
    await reply.content.readuntil(b"fixed")
    await any_rig.serving.aclose()
    [call] = any_rig.budget.calls
    assert call.estimated and call.usage.input_tokens > 0 and call.usage.output_tokens >= 26
    with pytest.raises(aiohttp.ClientError):
        await reply.read()


async def test_leaving_charges_a_call_that_has_no_answer_yet(rig):
    rig.answer(HANG)
    calling = asyncio.create_task(rig.call())
    await rig.arrivals.acquire()
    await rig.serving.aclose()
    assert [(call.estimated, call.charged_usd > 0) for call in rig.budget.calls] == [(True, True)]
    with pytest.raises(aiohttp.ClientError):
        await calling


async def test_leaving_in_the_middle_of_a_charge_makes_it_once(rig):
    rig.budget.may_charge.clear()
    calling = asyncio.create_task(rig.call())
    await rig.budget.charging.wait()
    leaving = asyncio.create_task(rig.serving.aclose())
    with pytest.raises(aiohttp.ClientError):
        await calling
    assert not leaving.done()
    rig.budget.may_charge.set()
    await leaving
    assert rig.budget.calls == [exact_call(MESSAGES.model)]


@pytest.mark.parametrize("body", [b"data: {oops\n\n", event({"type": "other"}), b""])
async def test_a_reply_without_usage_is_never_free(any_rig, body):
    any_rig.stream(body)
    await any_rig.call()
    assert [(c.estimated, c.charged_usd > 0) for c in any_rig.budget.calls] == [(True, True)]


async def test_a_charge_that_cannot_be_recorded_stops_the_run(rig):
    async def fail(call):
        raise OSError("disk full")

    rig.budget.charge = fail
    await rig.call()
    assert "disk full" in rig.lease.stopped.result()
    assert (await rig.call()).status == 402
