"""One model call with no tools, as an agent of its own and as a stand-in."""

import json
from types import SimpleNamespace

import pytest

from support.model import Fail, Say, ScriptedModel
from support.site import site
from support.vendor import Vendor

KEY = "the-real-key-0123456789"


def cheap(user, model, api="openai"):
    url = model.url + ("/v1" if api == "openai" else "")
    user.configure(providers={"own": {"api": api, "base_url": url, "api_key": "$OWN_KEY"}})
    user.configure(agents={"cheap": {"kind": "direct", "provider": "own", "model": "small"}})
    user.env["OWN_KEY"] = KEY


@pytest.mark.parametrize("api", ["anthropic", "openai", "gemini"])
def test_it_answers_in_one_metered_call_and_takes_a_follow_up(user, api):
    (user.repo / "AGENTS.md").symlink_to("notes.md")
    user.git("add", "AGENTS.md")
    user.commit({"notes.md": "Mention the heron.\n", "calc.py": "def add(a, b):\n    return 7\n"})
    with ScriptedModel([Say("It adds."), Say("Two of them.")], key=KEY) as model:
        cheap(user, model, api)
        task = user.intent("--read-only", "--allow", "calc.py", text="What is it?", check=None)
        assert (task["summary"], task["driver"], len(model.requests)) == ("It adds.", "direct", 1)
        task = user.json("respond", "How many?")

    assert (task["status"], task["summary"]) == ("resolved", "Two of them.")
    assert "tools" not in model.requests[0].body
    heard = model.requests[1].text
    assert all(text in heard for text in ("heron", "def add(a, b)", "It adds.", "How many?"))
    assert task["usage"]["output_tokens"] == model.output_tokens
    assert {"usage", "proposal", "verdict"} <= {event["kind"] for event in user.events(task)}


def test_it_meets_the_same_gates_and_cannot_take_a_task_that_needs_a_change(user):
    with ScriptedModel([Say(" "), Fail(500, "Down.")], key=KEY) as model:
        cheap(user, model)
        assert "--read-only" in user.error("intent", "Fix it", "--check", "true")
        user.intent("--read-only", "--attempts", "1", check=None, code=3)
        task = user.intent("--read-only", check=None, code=4)
        assert "500" in task["reasons"][0]
        task = user.json("resume", task["id"], env={"OWN_KEY": "stale-key"}, code=4)
        assert "key" in task["reasons"][0]


@pytest.mark.parametrize("agent", [{"kind": "claude"}, {"kind": "command", "command": ["false"]}])
def test_it_stands_in_only_where_set_and_only_for_an_answer(user, agent):
    with ScriptedModel([Say("A guess.")], key=KEY) as model:
        cheap(user, model)
        user.configure(agents={"main": agent}, default_agent="main")
        assert user.run("intent", "Why?", "--read-only", code=None).returncode in (2, 4)
        user.configure(agents={"main": agent | {"degrade_to": "cheap"}})
        assert user.run("intent", "Fix it", code=None).returncode in (2, 4)
        assert model.requests == []

        task = user.intent("--read-only", check=None)

    assert (task["summary"], task["degraded"], task["driver"]) == ("A guess.", True, "direct")
    assert user.events(task, "degraded")[0]["payload"]["agent"] == "cheap"
    assert "degraded" in user.run("task", "show", task["id"]).stdout


def test_an_answer_that_is_cut_off_does_not_resolve(user):
    reply = {"choices": [{"message": {"content": "It begins"}, "finish_reason": "length"}]}
    with site({"/completions": json.dumps(reply).encode()}) as model:
        model.url = f"http://{model.address}"
        cheap(user, model)
        assert "cut off" in user.intent("--read-only", check=None, code=4)["reasons"][0]


def test_the_gateway_uses_the_proxy_and_certificates_of_whoever_starts_the_task(user):
    user.run("task", "list")
    with Vendor(user, [Say("Through.")]) as vendor:
        vendor.issued.append(KEY)
        cheap(user, SimpleNamespace(url="https://models.example.test"))
        assert user.intent("--read-only", check=None)["summary"] == "Through."


def test_it_is_compacted_further_if_its_provider_finds_it_too_long(user):
    user.commit({"AGENTS.md": "Be kind. " * 3000})
    steps = [Fail(429, retry_after=1, times=1), Fail(400, "prompt is too long", times=1)]
    with ScriptedModel(steps, key=KEY) as model:
        cheap(user, model, "anthropic")
        told = user.run("intent", "Why?", "--read-only").stderr
    _, refused, fitted = (len(request.text) for request in model.requests)
    assert fitted < 0.6 * refused and "compacted" in told
    assert "a model call waits: The provider own answered with status 429" in told
