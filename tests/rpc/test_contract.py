"""What holds on every transport. These walk the table, so a new method is covered at once."""

import contextlib
import hashlib
import itertools
import sqlite3

import jsonschema
import pytest

from support.peers import Failed, until

NETWORK = ["websocket", "grpc"]
everywhere = pytest.mark.parametrize("transport", ["unix", *NETWORK])
on_the_network = pytest.mark.parametrize("transport", NETWORK)


@pytest.fixture(scope="module")
def schemas(shared):
    return shared.admin.call("schema.get")


def validate(value, schema, schemas):
    jsonschema.Draft202012Validator(schema | {"$defs": schemas["$defs"]}).validate(value)


@everywhere
def test_a_task_is_started_answered_and_landed(daemon, transport, schemas):
    peer = daemon.peer(transport)
    [project] = [each for each in peer.call("project.list") if each["name"] == "project"]
    [session] = project["sessions"]
    live = peer.subscribe(project=project["root"])

    task = peer.call("task.create", text="Ask", agent="asker", checks=["true"], place=session)["id"]
    events = until(live, "waiting")
    peer.call("task.respond", task=task, text=f"By {transport} ✓")
    events += until(live, "resolved")
    assert f"+By {transport} ✓" in peer.call("task.review", task=task)["diff"]
    assert peer.call("task.approve", task=task)["status"] == "landed"
    events += until(live, "landed")

    assert f"By {transport} ✓" in (daemon.user.repo / "a.txt").read_text()
    stored, final = peer.watch(task=task)
    assert final["status"] == "landed" and events == stored[: len(events)]
    resumed = peer.subscribe(task=task[:-1], after=events[2]["seq"])
    assert until(resumed, "landed") == events[3:]
    some = peer.subscribe(session=session, kinds=["question", "landed"], after=events[0]["seq"])
    assert [event["kind"] for event in itertools.islice(some, 2)] == ["question", "landed"]

    validator = jsonschema.Draft202012Validator(schemas)
    assert all(map(validator.is_valid, events))
    assert not validator.is_valid(events[0] | {"kind": "verdict"})
    [approval] = [e for e in peer.call("audit.list", task=task) if e["action"] == "task.approve"]
    assert approval["detail"] == ("" if transport == "unix" else "with the token full")


@everywhere
def test_bad_calls_get_the_protocols_own_error(daemon, transport):
    peer = daemon.peer(transport)
    lifting = {"text": "x", "place": "project", "limits": {"usd_per_day": "9999"}}
    for method, params, code, words in [
        ("task.lst", {}, "unknown", "no `task.lst`"),
        ("task.list", {"limit": "many"}, "arguments", "$.limit"),
        ("task.list", {"limit": 1.5}, "arguments", "$.limit"),
        ("task.list", {"limit": -1}, "arguments", "at least 0"),
        ("audit.list", {"limit": 2**63}, "arguments", "limit"),
        ("task.create", lifting, "failed", "no limit `usd_per_day`"),
        ("board.create", lifting | {"limits": {"cost": "1"}}, "failed", "no limit `cost`"),
        ("task.list", {"place": 7}, "arguments", "`place`"),
        ("task.list", {"place": "/etc"}, "failed", "No project or session is known"),
        ("task.get", {"task": "é" * 9000}, "failed", "No task has the id"),
        ("events.subscribe", {"after": -1}, "arguments", "at least 0"),
        ("events.subscribe", {"kinds": ["verdikt"]}, "failed", "verdict"),
        ("events.subscribe", {"session": "ses_none"}, "failed", "No session"),
        ("events.subscribe", {"project": ""}, "failed", "No project"),
        ("task.create", {"text": "x"}, "failed", "git" if transport == "unix" else "`place`"),
    ]:
        error = peer.error(method, **params)
        assert (error.code, error.kind) == (code, "usage") and words in str(error), error
    provider = {"api": "openai", "base_url": f"http://{daemon.address}", "api_key": "$UNSET_KEY"}
    agent = {"kind": "direct", "provider": "locked", "model": "m"}
    daemon.user.configure(providers={"locked": provider}, agents={"keyless": agent})
    error = peer.error("task.create", text="x", agent="keyless", read_only=True, place="project")
    assert "$UNSET_KEY" in str(error)
    assert ("any orchestrata command" in str(error)) == (transport != "unix")
    assert peer.call("task.list", limit=0) == []


@everywhere
def test_a_token_reaches_just_the_methods_of_its_scope(daemon, transport, schemas):
    """A call that is let in stops at its unknown parameter, and so does nothing."""
    for scope, reached in ("read", ["read"]), ("full", ["read", "full"]):
        peer = daemon.peer(transport, scope)
        for name, method in schemas["methods"].items():
            is_let_in = transport == "unix" or method["token"] in reached
            code = peer.error(name, no_such_parameter=1).code
            assert code == ("arguments" if is_let_in else "forbidden"), name


def test_what_widens_power_or_names_the_host_stays_on_the_unix_socket(schemas):
    local = ("session.open", "project.trust", "project.allow", "project.init", "graph.query")
    local += (
        "token.",
        "listener.",
        "page.",
        "totp.enrol",
        "totp.remove",
        "models.assign",
        "daemon.",
    )
    for name, method in schemas["methods"].items():
        texts = {key for key, its in method["params"]["properties"].items() if "string" in str(its)}
        of_the_host = {"env", "workflow", "file", "folder", "cert"} & texts
        assert method["token"] is None or not (name.startswith(local) or of_the_host), name


def state_of(user):
    with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger:
        rows = [*ledger.iterdump()]
    files = [*user.state.glob("*.json"), *user.state.glob("*.yaml")]
    stored = {file.name: hashlib.sha256(file.read_bytes()).digest() for file in files}
    return rows, stored, user.git("for-each-ref"), user.git("status", "--porcelain")


@on_the_network
def test_whatever_a_read_only_token_calls_changes_nothing(daemon, transport, schemas):
    task = daemon.settled()["id"]
    peer, before = daemon.peer(transport, "read"), state_of(daemon.user)
    known = {"task": task, "path": "a.txt", "query": "k", "action": "shell", "subscription": 1}
    answered = set()
    for name, method in schemas["methods"].items():
        if method["token"] == "read":
            wanted = {*method["params"].get("required", ())}
            wanted |= {"task"} & {*method["params"]["properties"]}
            params = {each: known.get(each, "x") for each in wanted} | {"place": "project"}
            try:
                validate(peer.call(name, **params), method["result"], schemas)
            except Failed as failed:
                assert failed.code in ("failed", "arguments"), (name, failed)
            else:
                validate(params, method["params"], schemas)
                answered.add(name)

    assert {"task.review", "policy.check", "usage.report", "inbox.list", "why.show"} <= answered
    assert state_of(daemon.user) == before


@on_the_network
def test_a_read_only_token_is_shown_nothing_unredacted(daemon, transport):
    task = daemon.settled("Store\nsay: PASSWORD=hunter2xyz99", agent="storer")["id"]
    daemon.user.agent("echo \"PASSWORD = 'hunter2xyz99'\" > a.py", "leaker")
    daemon.user.configure(default_agent="shell")
    change = {"task": daemon.settled(agent="leaker")["id"]}
    for method, params in [
        ("approval.list", {"task": task}),
        ("inbox.list", {}),
        ("task.review", change),
        ("diff.show", change),
    ]:
        assert "hunter2xyz99" in str(daemon.peer(transport).call(method, **params))
        shown = str(daemon.peer(transport, "read").call(method, **params))
        assert "redacted" in shown and "hunter2xyz99" not in shown
    daemon.peer(transport).call("task.cancel", task=task)
    [brake] = [e for e in daemon.admin.call("audit.list", task=task) if "token" in e["detail"]]
    assert (brake["action"], brake["detail"]) == ("task.cancel", "with the token full")
    daemon.admin.call("task.reject", task=task)


@everywhere
def test_messages_are_stored_redacted_and_told_to_their_task(daemon, transport):
    peer = daemon.peer(transport)
    task = peer.call("board.create", text="A card", place="project")["id"]
    live, secret = peer.subscribe(task=task), daemon.tokens["read"]
    said = {"channel": f"{transport} {secret}", "sender": f"ada {secret}", "body": f"Use {secret}"}

    first = peer.call("message.post", **said)
    second = peer.call("message.post", task=task, **said)

    assert (first["body"], first["sender"]) == ("Use [redacted]", "ada [redacted]")
    assert (first["task_id"], first["via"]) == (None, None if transport == "unix" else "full")
    assert next(live)["payload"] == {name: second[name] for name in ("id", *said)}
    assert peer.call("message.list", channel=said["channel"]) == [second, first]
    assert peer.call("message.list", before=second["id"], limit=1) == [first]
    assert peer.call("message.list", task=task) == [second]
    assert peer.call("message.list", channel=first["channel"], place="project") == [second]
    assert "is empty" in str(peer.error("message.post", **said | {"body": ""}))
    assert secret.encode() not in daemon.user.stored_bytes()

    every = daemon.peer(transport).subscribe(kinds=["surface.message"])
    ours = daemon.peer(transport).subscribe(kinds=["surface.message"], project="project")
    posted = [peer.call("message.post", **said, **place) for place in ({}, {"place": "project"})]
    assert [next(every)["payload"]["id"] for _ in posted] == [each["id"] for each in posted]
    event = next(ours)
    assert event["payload"] == {name: posted[1][name] for name in ("id", *said)}
    assert (event["project"], event["task_id"]) == ("project", "")
