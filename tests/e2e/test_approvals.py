"""A policy wants a person, the task waits, and the first answer is final."""

import json

import pytest

from support.policies import ASK_FIRST, code_for, enrol, own_policy
from support.terminal import Terminal
from support.user import eventually

STORE = "tool memory_upsert key=k value={} >> a.txt"


def pending(user):
    return eventually(lambda: user.json("approval", "list", "--pending"))[0]


def test_each_call_waits_for_its_own_answer_and_all_of_it_is_audited(user):
    own_policy(user, ASK_FIRST)
    hidden = r"$'x\nPASSWORD=hunter2xyz99 \u202e'"
    user.agent_with_tools("; ".join(STORE.format(v) for v in ("one", hidden)) + "; true")
    told = user.run("intent", "Do it", "--check", "true", code=5).stdout
    first = pending(user)
    assert f"Next: orchestrata approval approve {first['id']}" in told
    assert json.loads(first["detail"])["value"] == "one"
    assert "own.cedar, line 1" in first["reasons"][0]
    assert user.json("memory", "list") == []

    racers = [user.start("approval", "approve", first["id"][:9]) for _ in range(2)]
    assert sorted(racer.wait() for racer in racers) == [0, 1]
    assert "already approved" in user.error("approval", "deny", first["id"], code=1)

    second = pending(user)
    shown = user.run("approval", "show", second["id"]).stdout
    assert "hunter2xyz99" in shown and "\\u202e" in shown and "\u202e" not in shown
    user.run("approval", "deny", second["id"], "--reason", "Not that.")
    task = user.settle({"id": first["task_id"]})
    assert "which was denied. Not that." in user.file_in(task, "a.txt")
    assert user.json("memory", "get", "k")["value"] == "one"
    resolved = [event["payload"]["status"] for event in user.events(task, "approval.resolved")]
    assert resolved == ["approved", "denied"]
    assert b"hunter2xyz99" not in user.stored_bytes()

    user.run("approve")
    listed = [(each["action"], each["status"]) for each in user.json("approval", "list")]
    assert listed[0] == ("land", "approved") and len(listed) == 3
    entries = user.json("audit", "list")
    outcomes = [f"{e['action']} {e['outcome']}" for e in entries if e["action"][:9] != "approval."]
    assert outcomes == [
        *("task.create allowed", "may_execute passed", "shell allowed", "edit allowed"),
        *("memory_upsert pending", "memory_upsert approved", "memory_upsert allowed"),
        *("memory_upsert pending", "memory_upsert denied", "memory_upsert denied"),
        *("may_complete passed", "task.approve allowed", "land approved"),
    ]
    assert user.json("audit", "verify")["entries"] == len(entries)


@pytest.mark.parametrize("what", ["policy", "configuration"])
def test_an_approved_call_is_authorised_again(user, what):
    own_policy(user, ASK_FIRST)
    user.agent_with_tools(script := STORE.format("v") + "; true")
    task = user.intent(code=5)
    if what == "policy":
        own_policy(user, ASK_FIRST.replace("context.approved", "false"))
    else:
        user.agent_with_tools(script, trust=2)
    user.run("approval", "approve", pending(user)["id"])
    assert "`memory_upsert` was refused" in user.file_in(user.settle(task), "a.txt")
    user.error("memory", "get", "k", code=1)


def test_a_timeout_denies_even_while_no_slot_is_free(user):
    own_policy(user, ASK_FIRST)
    user.configure(limits={"concurrency": 1})
    user.agent("sleep 600", "hog")
    user.agent_with_tools(STORE.format("v") + "; true", limits={"wait": "1s"})
    task = user.intent("--detach")
    hog = user.intent("--agent", "hog", "--detach")
    eventually(lambda: user.events(task, "approval.resolved"))
    (approval,) = user.json("approval", "list")
    assert "already denied" in user.error("approval", "approve", approval["id"], code=1)
    user.run("cancel", hog["id"])
    assert "Nobody answered in time" in user.file_in(user.settle(task), "a.txt")


def test_a_pending_approval_expires_with_its_daemon_or_its_run(user):
    own_policy(user, ASK_FIRST)
    user.agent_with_tools(STORE.format("v"))
    user.intent(code=5)
    first = pending(user)
    user.kill_daemon()
    assert "already expired" in user.error("approval", "approve", first["id"], code=1)
    second = pending(user)
    own_policy(user, "a policy that is broken")
    user.run("cancel")
    assert user.json("approval", "show", second["id"])["status"] == "expired"
    assert user.json("audit", "verify")["intact"]


def test_a_high_risk_tool_needs_a_code_with_its_approval(user):
    own_policy(user, ASK_FIRST.replace("approved", "mfa"))
    user.agent_with_tools(STORE.format("v"))
    task = user.intent(code=5)
    approve = ("approval", "approve", pending(user)["id"])
    assert "totp enrol" in user.error(*approve, code=1)
    secret = enrol(user)
    assert "ORCHESTRATA_TOTP" in user.error(*approve, code=1)
    assert "wrong" in user.error(*approve, code=1, env=code_for(secret, 5))
    assert user.json(*approve, env=code_for(secret, 1))["status"] == "approved"
    user.settle(task)
    assert user.json("memory", "get", "k")["value"] == "v"
    assert secret.encode() not in user.stored_bytes()


def test_on_a_terminal_it_shows_the_call_and_asks(user):
    own_policy(user, ASK_FIRST)
    user.agent_with_tools(STORE.format("v"))
    terminal = Terminal(user, "intent", "Do it", "--check", "true")
    terminal.expect('  | {"key":"k","value":"v"')
    terminal.expect("Approve it?")
    terminal.type("y\n")
    terminal.expect("resolved, verified")
    assert user.json("memory", "get", "k")["value"] == "v"
