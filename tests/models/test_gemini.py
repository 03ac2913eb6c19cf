"""Gemini's API, where the path names the model and a stream ends only by closing."""

import json

import genai_prices
import pytest
from models.rig import KEY
from models.samples import CHAT, GEMINI, event

from orchestrata.domain.usage import Usage
from orchestrata.models.meter import Meter
from orchestrata.models.rates import Tokens

MODEL = "/v1beta/models/gemini-2.5-pro"
FUNCTIONS = {"functionDeclarations": [{"name": "google_web_search"}]}
REMOTE = [
    *({name: {}} for name in ("googleSearch", "google_search", "googleSearchRetrieval")),
    *({name: {}} for name in ("urlContext", "codeExecution", "googleMaps", "fileSearch")),
    {"mcpServers": []},
    {"notInventedYet": {}},
]
LINKED = {"mimeType": "text/html", "fileUri": "https://files.invalid/a"}


def google_error(reason):
    info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}
    error = {"code": 400, "message": "No good.", "status": "INVALID_ARGUMENT", "details": [info]}
    return {"error": error}


@pytest.fixture
async def rig(start):
    return await start(GEMINI)


async def test_cached_input_and_thoughts_are_charged_at_their_rates(rig):
    assert (await rig.call()).data == b"".join(GEMINI.events)
    rig.answer(json.dumps(GEMINI.whole).encode())
    await rig.call(path=f"{MODEL}:generateContent")

    listed = genai_prices.Usage(input_tokens=140, cache_read_tokens=40, output_tokens=20)
    usd = pytest.approx(float(genai_prices.calc_price(listed, GEMINI.model).total_price))
    charged = [(call.model, call.usage, call.estimated) for call in rig.budget.calls]
    assert charged == [(GEMINI.model, Usage(100, 20, 40, usd), False)] * 2
    assert rig.lease.last_error is None


def test_the_count_is_the_same_wherever_the_stream_is_split():
    data = b"".join(GEMINI.events).replace(b"\n", b"\r\n")
    for cut in range(len(data)):
        meter = Meter("gemini")
        meter.streamed = True
        meter.feed(data[:cut])
        meter.feed(data[cut:])
        meter.finish()
        assert meter.count(1, 0) == (Tokens(100, 20, 40), False)


async def test_the_body_cannot_name_a_cheaper_model_than_the_path(rig):
    await rig.call({"model": "gemini-2.5-flash-lite"})
    assert (rig.received[0].body, rig.budget.calls[0].model) == ({}, GEMINI.model)


async def test_a_stream_with_no_finish_reason_has_broken_off(rig):
    rig.stream(GEMINI.events[0])
    await rig.call()
    assert "broke off" in rig.lease.last_error
    [call] = rig.budget.calls
    assert (call.usage.input_tokens, call.usage.cache_read_tokens, call.estimated) == (90, 40, True)


async def test_a_blocked_prompt_is_a_whole_reply(rig):
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    rig.stream(event(blocked | {"usageMetadata": {"promptTokenCount": 9}}))
    await rig.call()
    [call] = rig.budget.calls
    assert (call.usage.input_tokens, call.estimated, rig.lease.last_error) == (9, False, None)


async def test_a_limit_stops_inference_but_not_the_counting_of_tokens(rig):
    rig.budget.calls_allowed = 0
    rig.answer(b'{"totalTokens": 9}')
    assert (await rig.call(path=f"{MODEL}:countTokens")).data == b'{"totalTokens": 9}'
    refused = await rig.call()
    assert json.loads(refused.data) == {"error": {"code": 402, "message": "The limit is reached."}}
    assert (len(rig.received), rig.budget.calls) == (1, [])


async def test_the_real_key_replaces_the_harnesss_in_header_and_query(rig):
    names = ["x-goog-api-key", "authorization", "x-goog-user-project"]
    await rig.call(path=f"{GEMINI.path}&key=mine", headers=dict.fromkeys(names, "mine"))
    [(target, headers, _)] = rig.received
    assert target == GEMINI.path
    assert {name: headers[name] for name in names if name in headers} == {"x-goog-api-key": KEY}


@pytest.mark.parametrize(
    ("sample", "body"),
    [(GEMINI, google_error("API_KEY_INVALID")), (CHAT, [google_error("API_KEY_INVALID")])],
    ids=["an object", "in a list"],
)
async def test_a_key_that_is_rejected_with_a_400_stops_the_run(start, sample, body):
    rig = await start(sample)
    rig.answer(json.dumps(body).encode(), status=400)
    assert (await rig.call()).status == 401
    assert "acme rejected the API key: No good." in rig.lease.stopped.result()
    assert rig.budget.calls == []


async def test_another_400_is_passed_on(rig):
    rig.answer(json.dumps(google_error("OTHER")).encode(), status=400)
    assert ((await rig.call()).status, rig.lease.stopped.done()) == (400, False)
    assert rig.lease.last_error == "The provider acme answered with status 400: No good."


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1beta/files", 404),
        ("/v1beta/cachedContents", 404),
        (f"{MODEL}:batchGenerateContent", 404),
        ("/v1beta/models/../files:generateContent", 404),
        ("/v1beta/models/a%2Fb:generateContent", 404),
        (f"{MODEL}:streamGenerateContent", 400),
    ],
)
async def test_no_other_path_is_relayed(rig, path, status):
    assert ((await rig.call(path=path)).status, rig.received) == (status, [])


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ({"tools": [*REMOTE, FUNCTIONS]}, {"tools": [FUNCTIONS]}),
        ({"tools": [FUNCTIONS | {"googleSearch": {}}]}, {"tools": [FUNCTIONS]}),
        ({"tools": {"urlContext": {}}}, {}),
        ({"cachedContent": "cachedContents/a", "cached_content": "cachedContents/a"}, {}),
        ({"generateContentRequest": {"tools": REMOTE}}, {"generateContentRequest": {}}),
    ],
)
async def test_the_provider_gets_only_the_harnesss_own_functions(rig, body, sent):
    await rig.call(body)
    assert rig.received[0].body == sent


@pytest.mark.parametrize(
    ("part", "status"),
    [
        ({"fileData": LINKED}, 400),
        ({"file_data": LINKED}, 400),
        ({"functionResponse": {"name": "read", "parts": [{"fileData": LINKED}]}}, 400),
        ({"inlineData": {"mimeType": "image/png", "data": "AAAA"}}, 200),
        ({"functionCall": {"name": "write", "args": {"fileData": LINKED}}}, 200),
    ],
)
async def test_a_file_goes_by_its_data_and_never_by_url(rig, part, status):
    body = {"contents": [{"role": "user", "parts": [part]}]}
    assert (await rig.call(body)).status == status
    assert [each.body for each in rig.received] == ([body] if status == 200 else [])
