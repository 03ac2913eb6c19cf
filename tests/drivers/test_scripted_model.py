"""The scripted model itself, since other tests take its counts and refusals as the truth."""

import json
import urllib.error
import urllib.request

import pytest

from support.model import Fail, Say, ScriptedModel

# For each route: how to find the uncached input and the output in a usage block.
COUNTS = {
    "/v1/messages": lambda usage: (usage["input_tokens"], usage["output_tokens"]),
    "/v1/responses": lambda usage: (
        usage["input_tokens"] - usage["input_tokens_details"]["cached_tokens"],
        usage["output_tokens"],
    ),
    "/v1/chat/completions": lambda usage: (
        usage["prompt_tokens"] - usage["prompt_tokens_details"]["cached_tokens"],
        usage["completion_tokens"],
    ),
}


def post(model, route, text="Hello.", key="key", **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": text}], **fields}
    headers = {"Authorization": f"Bearer {key}"}
    request = urllib.request.Request(model.url + route, json.dumps(body).encode(), headers)
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


@pytest.mark.parametrize("route", COUNTS)
def test_the_totals_are_what_was_reported(route):
    with ScriptedModel([Say("First.")]) as model:
        _, text = post(model, route)

    assert "First." in text
    assert COUNTS[route](json.loads(text)["usage"]) == (model.input_tokens, model.output_tokens)
    assert min(model.input_tokens, model.cached_tokens, model.output_tokens) > 0


@pytest.mark.parametrize("asked", [False, True])
def test_a_chat_stream_reports_usage_only_when_asked(asked):
    with ScriptedModel() as model:
        options = {"include_usage": asked}
        _, text = post(model, "/v1/chat/completions", stream=True, stream_options=options)

    assert ("prompt_tokens" in text) == asked
    assert text.endswith("data: [DONE]\n\n")


def test_a_wrong_key_and_a_token_count_take_no_step():
    with ScriptedModel([Say("First.")], key="key") as model:
        assert post(model, "/v1/messages", key="wrong")[0] == 401
        assert json.loads(post(model, "/v1/messages/count_tokens")[1])["input_tokens"] > 0
        assert "First." in post(model, "/v1/messages")[1]


def test_a_failure_lasts_until_the_conversation_moves_on():
    with ScriptedModel([Fail(500)]) as model:
        statuses = [post(model, "/v1/messages", text)[0] for text in ("One.", "One.", "Two.")]

    assert statuses == [500, 500, 200]
