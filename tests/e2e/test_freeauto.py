"""The roles, served by free models, to the official client."""

import contextlib
import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import openai
import pytest

from support.free import KEY, SECRET, all_sent, client_of, provide
from support.model import Call, Fail, Say, ScriptedModel
from support.ports import reserved_port
from support.user import eventually

HELLO = [{"role": "user", "content": "Hello"}]
TOOL = {"type": "function", "function": {"name": "deploy", "parameters": {"type": "object"}}}


def start(user):
    return user.json("freeauto", "start", "--port", str(reserved_port()))


def ask(client, role="coder", messages=HELLO, **options):
    reply = client.chat.completions.create(model=role, messages=messages, **options)
    return reply.choices[0].message.content


def refusal(status, call, *arguments, **options):
    with pytest.raises(openai.APIStatusError) as raised:
        call(*arguments, **options)
    assert raised.value.status_code == status
    assert set(raised.value.body) == {"message", "type", "param", "code"}
    return raised.value.body["message"]


def test_a_conversation_with_tools_calls_no_paid_model_and_leaks_no_secret(user):
    def steps():
        token, email = re.findall(r"[A-Z]+_[0-9a-f]{12}", free.requests[0].text)
        yield Call("deploy", {"token": token, "notify": email})
        yield Say(f"Deployed with {token}.")

    with ScriptedModel(steps(), key=KEY) as free, ScriptedModel() as paid:
        provide(user, "paid", paid)
        provide(user, "gratis", free, free=True)
        user.run("models", "assign", "coder", "paid/gpt-5", "gratis/small")
        client = client_of(start(user))
        assert {"coder", "summariser"} <= {model.id for model in client.models.list()}
        assert client.models.retrieve("coder").id == "coder"

        messages = [{"role": "user", "content": f"Deploy with {SECRET}, and tell ada@acme.io."}]
        with client.chat.completions.stream(model="coder", messages=messages, tools=[TOOL]) as s:
            message = s.get_final_completion().choices[0].message
        [call] = message.tool_calls
        assert json.loads(call.function.arguments) == {"token": SECRET, "notify": "ada@acme.io"}
        result = {"role": "tool", "tool_call_id": call.id, "content": f"Used {SECRET}."}
        messages += [message.to_dict(), result]
        assert ask(client, messages=messages, tools=[TOOL], extra_body={"models": ["gpt-5"]}) == (
            f"Deployed with {SECRET}."
        )

    first, second = free.requests
    assert (first.model, first.body["messages"][0]) == ("small", second.body["messages"][0])
    assert not paid.requests
    assert not any(each in all_sent(free) for each in (SECRET, "acme.io", client.api_key, "gpt-5"))
    assert b'"freeauto"' in user.stored_bytes() and SECRET.encode() not in user.stored_bytes()


def test_each_refusal_has_openais_shape_and_says_what_to_do(user):
    failure = Fail(429, "Rate limited.", retry_after=60)
    with ScriptedModel([failure]) as one, ScriptedModel([Fail(500, "Broken.")] * 9) as two:
        provide(user, "one", one, free=True)
        provide(user, "two", two, free=True)
        provide(user, "paid", two)
        user.configure(roles={"coder": ["one/a", "two/b"], "reviewer": "paid/gpt-5"})
        assert not user.json("freeauto", "status")["on"]
        status = start(user)
        client = client_of(status)

        assert Path(status["token_file"]).stat().st_mode & 0o777 == 0o600
        assert "token" in refusal(401, ask, client_of(status, api_key="a-guess"))
        refusal(401, client_of(status, api_key="a-guess").models.list)
        refusal(403, ask, client, extra_headers={"Origin": "https://example.com"})
        refusal(403, ask, client, extra_headers={"Host": "example.com"})
        assert "`coder`" in refusal(404, ask, client, "codr")
        assert "orchestrata models assign planner" in refusal(404, ask, client, "planner")
        assert "no free model" in refusal(404, ask, client, "reviewer")
        assert "/v1/models" in refusal(404, client.responses.create, model="coder", input="Hi")
        assert "`messages`" in refusal(400, ask, client, messages="Hello")
        assert not one.requests and not two.requests

        outage = refusal(503, ask, client)
        assert re.search(r"one/a will be tried again (on \S+ )?at \d\d:", outage)
        assert "Broken" in outage and "two/b will be tried again" in outage

        one.key = "another"
        user.configure(roles={"evaluator": "one/c"})
        assert "key for one was rejected" in refusal(424, ask, client, "evaluator")

    user.run("freeauto", "stop")
    with pytest.raises(openai.APIConnectionError):
        ask(client)


def test_it_outlives_idleness_and_gets_its_keys_back_after_a_restart(user):
    with ScriptedModel(key=KEY) as model:
        (key_file := user.home / "key").write_text(KEY)
        provide(user, "asked", model, free=True, api_key_command=["/bin/cat", str(key_file)])
        provide(user, "given", model, free=True)
        user.configure(roles={"coder": "given/a", "planner": "asked/b"})
        status = start(user)
        assert status["keys_in_memory"] == ["OWN_KEY"]
        client, messages = client_of(status), [{"role": "user", "content": SECRET}]
        ask(client, messages=messages)
        user.run("stop")
        assert KEY not in (user.state / "freeauto.json").read_text()

        program = "import pathlib, sys; from orchestrata.server.daemon import serve;"
        program += "serve(pathlib.Path(sys.argv[1]), 0.05, lambda: print(flush=True))"
        bare = {"HOME": str(user.home)}
        command = [sys.executable, "-c", program, user.state]
        with subprocess.Popen(command, env=bare, stdout=subprocess.PIPE) as daemon:
            try:
                daemon.stdout.readline()
                time.sleep(0.3)
                assert ask(client, "planner", messages) == "Done."
                missing = refusal(424, ask, client)
                assert "$OWN_KEY" in missing and "providers.given.api_key_command" in missing
                user.run("task", "list")
                assert ask(client) == "Done."
            finally:
                daemon.terminate()
    assert model.requests[0].body["messages"] == model.requests[1].body["messages"]


def test_a_long_history_is_summarised_once_and_not_on_every_call(user):
    with ScriptedModel() as main, ScriptedModel([Say("They counted herons.")]) as summariser:
        provide(user, "main", main, free=True, models={"small": {"window": 8000}})
        provide(user, "brief", summariser, free=True)
        user.configure(roles={"coder": "main/small", "summariser": "brief/any"})
        client, messages = client_of(start(user)), [{"role": "user", "content": "Count."}]
        for number in range(32):
            said = f"{SECRET} heron {number} " + "and so on " * 100
            messages += [{"role": "assistant", "content": said}, *HELLO]
            if number >= 28:
                ask(client, messages=messages, max_tokens=32_000)
        words = " ".join(f'password = "w{number}!x9?q"' for number in range(1500))
        ask(client, messages=[{"role": "user", "content": words}])
        cut = main.requests.pop().text
        assert "characters left out" in cut and not re.search(r"w\d|x9|\?q", cut)
        huge = TOOL | {"function": {"name": "deploy", "description": "word " * 9000}}
        assert "8,000 tokens" in refusal(400, ask, client, tools=[huge])
        user.run("models", "assign", "coder", "main/small", "brief/roomy")
        assert ask(client, tools=[huge]) == "Done."
        eventually(lambda: b"route.fallback" in user.stored_bytes())

    asked, too_large_for_main = summariser.requests
    assert too_large_for_main.model == "roomy"
    assert "heron 0" in asked.text and SECRET not in asked.text
    assert len(main.requests) == 4 and "heron 31" in main.requests[-1].text
    for request in main.requests:
        assert "They counted herons." in request.text and "heron 0" not in request.text
        assert len(request.text) / 4 + request.body["max_tokens"] < 8000


def test_no_agent_can_reach_it_or_its_token_and_a_taken_port_is_an_error(user):
    (user.state / "freeauto.json").write_bytes(b'{"on": tr\xff')
    assert "freeauto start" in user.json("freeauto", "status")["problem"]
    port = str(reserved_port())
    with socket.create_server(("127.0.0.1", int(port))):
        assert "--port" in user.error("freeauto", "start", "--port", port)
    status = user.json("freeauto", "start", "--port", port)
    user.agent(f"""
        cat {status["token_file"]} || echo no token
        (echo > /dev/tcp/127.0.0.1/{port}) || echo no port
        exec 3<> /dev/tcp/127.0.0.1/${{http_proxy##*:}}
        printf 'GET {status["url"]}/models HTTP/1.1\\r\\nHost: 127.0.0.1:{port}\\r\\n\\r\\n' >&3
        head -1 <&3
    """)
    task = user.intent("--read-only", check=None)
    assert all(each in user.said(task) for each in ("no token", "no port", "403"))
    assert task["refused_hosts"] == [f"127.0.0.1:{port}"]


def test_a_key_that_is_meant_for_another_address_is_not_taken(user):
    with ScriptedModel(key=KEY) as model:
        user.configure(providers={"openai": {"free": True}}, roles={"coder": "openai/a"})
        user.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
        client = client_of(start(user))
        elsewhere = {"OPENAI_BASE_URL": f"{model.url}/other", "OPENAI_API_KEY": "not-for-it"}
        user.run("task", "list", env=elsewhere)
        assert "$OPENAI_API_KEY" in refusal(424, ask, client)
        user.run("task", "list", env={"OPENAI_API_KEY": KEY})
        assert ask(client) == "Done."


def test_a_window_that_the_provider_finds_too_large_is_shrunk_and_remembered(user):
    too_long = Fail(400, "This endpoint's maximum context length is 4096 tokens.", times=1)
    with ScriptedModel([too_long]) as model:
        provide(user, "main", model, free=True)
        # A call's own reservation, which is above this limit, must not hold up its summary.
        user.configure(roles={"coder": "main/small"}, limits={"tokens_per_day": 100_000})
        status = start(user)
        address = "127.0.0.1", client_of(status).base_url.port
        with contextlib.ExitStack() as stack:
            idle = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(129)]
            assert idle[0].recv(1) == b""
            messages = [*HELLO, {"role": "assistant", "content": "and so on " * 100}] * 30 + HELLO
            for _ in range(2):
                assert ask(client_of(status, timeout=20), messages=messages) == "Done."

    refused, condensing, fitted, again = (request.text for request in model.requests)
    assert "Condense it" in condensing and len(again) == len(fitted) < 0.6 * len(refused)
