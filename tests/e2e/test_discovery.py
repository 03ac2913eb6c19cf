"""`models discover`, against providers on loopback."""

import socket
from unittest.mock import ANY

import pytest

from support.free import BUILT_IN, KEY
from support.lists import ListingModel, priced
from support.model import Call, Fail, Say

ABLE = [Say("ready"), Say("ready"), Call("add", {"a": 17, "b": 25})]
PASSED = {"answers": True, "streams": True, "calls_tools": True, "problem": None, "made": ANY}
OPENROUTER = {
    "/v1/models": {
        "data": [
            priced("acme/able:free", window=9000),
            priced("acme/dear", "0.000003", "0.000015"),
            priced("acme/by-the-call", request="0.01"),
            priced("acme/song", outputs=("text", "audio")),
            priced("openrouter/auto", "-1", "-1"),
        ],
        "links": {"next": "/api/v1/models?offset=5&limit=5"},
    },
    "/v1/models?offset=5&limit=5": {
        "data": [priced("acme/toolless:free"), priced("acme/gone:free", window=4000)],
        "links": {"next": None},
    },
}


@pytest.fixture(autouse=True)
def providers_that_are_down(user):
    """A port that is ours, and refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        user.configure(providers={name: {"base_url": url} for name in BUILT_IN})
        yield


def serve(user, name, model, path=""):
    key = {"api_key": KEY} if model.key else {}
    user.configure(providers={name: {"base_url": model.url + path, **key}})


def by_name(found):
    return {each["model"].partition("/")[2]: each for each in found["models"]}


def test_free_models_are_probed_and_scored_and_the_best_becomes_the_router(user):
    steps = [*ABLE, Say("ready"), Say("ready"), Say("42"), Fail(404, "No endpoints.")]
    with ListingModel(OPENROUTER, steps, KEY) as model:
        serve(user, "openrouter", model, "/v1")
        user.configure(roles={"coder": "openrouter/acme/dear"})
        found = user.json("models", "discover", "--limit", "2")
        assert len(model.requests) == 6 and found["need_consent"] == ["openrouter/acme/dear"]
        problems = {each["provider"]: each["problem"] for each in found["providers"]}
        assert "could not be reached: nothing listens at 127.0.0.1:" in problems["ollama"]
        assert "$ANTHROPIC_API_KEY" in problems["anthropic"] and not problems["openrouter"]

        shown = user.run("models", "discover").stdout
        assert "answers, streams, tools" in shown and "failed" in shown
        assert "--paid" in user.run("models", "discover", "openrouter/acme/dear", code=2).stderr
        assert all(request.model.endswith(":free") for request in model.requests)
        models = by_name(user.json("models", "discover", "--limit", "0"))

    assert models["acme/able:free"]["probe"] == PASSED
    assert models["acme/able:free"]["window"] == 9000
    scores = [models[f"acme/{name}:free"]["score"] for name in ("able", "toolless", "gone")]
    assert scores[0] > scores[1] > scores[2] == 0
    assert (models["acme/dear"]["input_usd"], models["acme/dear"]["output_usd"]) == (3, 15)
    assert not models["acme/by-the-call"]["free"] and not models["openrouter/auto"]["free"]
    assert "acme/song" not in models

    assert "acme/able:free" not in by_name(user.json("models", "discover", code=1))
    [router] = [role for role in user.json("models", "list") if role["role"] == "router"]
    assert router["models"][0]["model"] == "openrouter/acme/able:free"


def test_with_consent_paid_models_of_each_api_are_probed_and_their_runs_count(user):
    claude = {
        "/v1/models?limit=1000": {"data": [{"id": "old"}], "has_more": True, "last_id": "old"},
        "/v1/models?limit=1000&after_id=old": {"data": [{"id": "new", "max_input_tokens": 99_000}]},
    }
    gemini = {
        "/v1beta/models?pageSize=1000": {
            "models": [{"name": "models/vectors", "supportedGenerationMethods": ["embedContent"]}],
            "nextPageToken": "more",
        },
        "/v1beta/models?pageSize=1000&pageToken=more": {
            "models": [{"name": "models/flash", "supportedGenerationMethods": ["generateContent"]}]
        },
    }
    with ListingModel(claude, ABLE, KEY) as first, ListingModel(gemini, ABLE, KEY) as second:
        serve(user, "anthropic", first)
        serve(user, "gemini", second)
        user.run("models", "discover")
        assert not first.requests and not second.requests
        before = by_name(user.json("models", "discover", "--paid", "anthropic/new", "gemini/flash"))
        assert set(before) == {"old", "new", "flash"} and before["new"]["window"] == 99_000
        assert [before["new"]["probe"], before["flash"]["probe"]] == [PASSED] * 2
        assert user.stored_bytes().count(b'"volk":"discovery"') >= 6

        user.configure(agents={"one": {"kind": "direct", "provider": "anthropic", "model": "new"}})
        user.intent("--read-only", check=None)
        after = by_name(user.json("models", "discover"))
    assert (after["new"]["runs_passed"], after["new"]["runs_judged"]) == (1, 1)
    assert after["new"]["score"] > after["flash"]["score"] == before["new"]["score"]


def test_ollama_is_asked_in_its_own_api_and_a_limit_is_not_held_against_a_model(user):
    names = ("a:8b", "b:8b", "c:8b", "d:8b", "vectors:latest")
    remote = {"name": "far:latest", "remote_host": "https://ollama.com:443"}
    pages = {
        "/api/tags": {"models": [remote, *({"name": name} for name in names)]},
        "/api/show a:8b": {"capabilities": ["completion", "tools"], "parameters": "num_ctx 9000"},
        "/api/show vectors:latest": {"capabilities": ["embedding"]},
        "/api/ps": {"models": [{"name": "a:8b", "context_length": 4096}]},
    }
    with ListingModel(pages, [*ABLE, Fail(429, "Slow down.")]) as model:
        serve(user, "ollama", model, "/v1")
        found = user.json("models", "discover", "--provider", "ollama")
    models = by_name(found)
    assert [request.model for request in model.requests] == [*["a:8b"] * 3, "b:8b", "c:8b"]
    assert (models["a:8b"]["probe"], models["a:8b"]["window"]) == (PASSED, 4096)
    assert models["b:8b"]["score"] is None and "429" in models["b:8b"]["problem"]
    assert "vectors:latest" not in models and not models["far:latest"]["free"]
    assert "`ollama`" in user.error("models", "discover", "--provider", "olama")
