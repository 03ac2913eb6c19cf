"""Planted secrets reach no store and no surface, and a change that adds one is not pushed."""

import json
import os

from redaction.test_redactor import pem

from orchestrata.config.harnesses import HARNESSES
from orchestrata.fleet.stream_reader import STREAM
from support import leaks
from support.collector import Collector
from support.github import REPO, TOKEN, MockGitHub
from support.irc import Network, bot_of
from support.model import Fail, Say, ScriptedModel, Shell, Use
from support.redis import RedisServer
from support.serving import file_issue, serve, write_workflow
from support.user import eventually

KEY = "the-real-key-0123456789"
# The other four take half a minute more. docs/testing.md has the command for all six.
KINDS = list(HARNESSES) if os.environ.get("EVERY_HARNESS") else ["claude", "codex"]
SAID = f"It works with {leaks.REPEATED}, but not {KEY}."


def steps_for(kind):
    its_own = {"wait_for_previous": True} if kind == "gemini" else {}
    return [
        Fail(400, f"{leaks.ERROR} with {KEY}"),
        Shell(f"{leaks.PRINT}; echo {kind} > a.txt"),
        Use("memory_upsert", {"key": kind, "value": SAID} | its_own),
        Use("open_pull_request", {"title": f"Use {leaks.IN_TEXT}", "body": SAID} | its_own),
        Say(SAID, size=7),
    ]


def test_no_planted_secret_is_stored_or_sent(user, tmp_path):
    leaks.plant(user)
    (tmp_path / "irc").mkdir()
    with (
        ScriptedModel([step for kind in KINDS for step in steps_for(kind)], key=KEY) as model,
        MockGitHub(tmp_path) as github,
        RedisServer(tmp_path / "redis") as redis,
        Collector() as collector,
        Network(tmp_path / "irc", "ngircd", ["alice"]) as network,
    ):
        github.adopt(user)
        for kind in KINDS:
            user.harness(kind, model)
        irc = network.settings(accounts=["alice"], projects=["~/project"])
        user.configure(redis={"url": redis.url}, traces={"otlp": collector.url}, irc=irc)
        careless = ["sh", "-c", "grep -o 'text[A-Z][A-Za-z0-9]*' | head -1 > settings.py"]
        user.configure(agents={"careless": {"kind": "command", "command": careless}})
        write_workflow(
            user,
            tracker={"kind": "github", "provider": {"api_url": github.url, "repo": REPO}},
            agent={"max_retry_backoff_ms": 100},
            checks=["cat planted.txt token.txt"],
        )
        alice, title = network.person("alice", "alice"), leaks.TASK.partition("\n")[0]
        with serve(user) as serving, bot_of(user) as bot:
            for kind in (*KINDS, "careless"):
                number = github.add(title, description=leaks.TASK, labels=[f"agent:{kind}"])
                eventually(lambda n=number: github.comments(n), 120)
                task = serving.task(f"GH-{number}")
                alice.say(f"orchestra: status {task['id']}")
                alice.expect(f":alice: {'WAITING' if kind == 'careless' else 'DONE'}")
            assert task["reasons"] == ["settings.py adds what looks like a secret, at line 1."]
            assert len(github.pulls) == len(KINDS)

            def all_published():
                events = user.run("watch", "--no-follow", "--json").stdout
                return redis.call("XLEN", STREAM) == str(events.count("\n")) and events

            events = eventually(all_published)
            places = {
                "events": events,
                "tasks": user.run("task", "list", "--json").stdout,
                "memory": user.run("memory", "list", "--json").stdout,
                "traces": user.run("trace", "export").stdout,
                "graph": user.run("graph", "query", "--json", "MATCH (n) RETURN n").stdout,
                "redis": redis.call("XRANGE", STREAM, "-", "+"),
                "irc": "\n".join(alice.lines),
                "github": repr([each for each in github.requests if each[0] != "GET"]),
                "pushed": github.git("log", "--all", "-p", "^main", "--decorate"),
            }
        places["collector"] = b"".join(span.SerializeToString() for span in collector.spans)
    places["ledger"] = user.ledger_bytes()
    for name, data in places.items():
        # Each did get the text that held them.
        assert "[redacted]" in str(data), name
    places["logs"] = serving.log + bot.log
    found = {name: leaks.leaks_in(data, (*leaks.EVERY, KEY)) for name, data in places.items()}
    assert not any(found.values()), found
    assert not any(TOKEN in str(data) for data in places.values())
    assert "Bad upstream" in places["tasks"] + places["events"] + serving.log
    heard = json.dumps([request.body for request in model.requests])
    assert leaks.IN_OUTPUT in heard and leaks.IN_HOME not in heard


def test_the_log_keeps_no_secret_that_only_a_tools_output_gave_away(user):
    leaks.plant(user)
    user.agent("grep Bearer planted.txt")
    write_workflow(user)
    with serve(user) as serving:
        user.intent("--read-only", check=None)
        file_issue(user, f"revoke-{leaks.IN_A_HEADER}", "It has leaked.")
        eventually(lambda: "event=dispatched" in serving.log)

    assert not leaks.leaks_in(serving.log)
    assert "revoke-[redacted]" in serving.log


def test_output_that_is_cut_or_comes_line_by_line_keeps_no_secret(user):
    key, name = pem(76), f"cut-{leaks.IN_TEXT}"
    user.commit({"id_rsa": "\n".join(key), "name": name, "word": leaks.IN_OUTPUT})
    far = "head -c 20000 /dev/zero | tr '\\0' ' '"
    user.agent(f'cat id_rsa; echo; echo ".$({far}) TOKEN=$(cat name)"; {far}; cat name; touch c')
    task = user.intent(check=f"echo PASSWORD=$(cat word); {far}; cat word")
    stored = user.ledger_bytes()
    stored += user.git("log", "-1", task["commit"]).encode()
    assert not leaks.leaks_in(stored, [*key[1:-1], name, leaks.IN_OUTPUT])
