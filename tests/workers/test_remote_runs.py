"""A task on a worker is a task like any other."""

import itertools
import signal
import subprocess

import pytest

from support.caller import CALL, provide
from support.fleet import SECRET
from support.logins import sign_in
from support.model import Fail, Say, ScriptedModel, Shell
from support.policies import ASK_FIRST, own_policy
from support.user import eventually
from support.vendor import Vendor

KEY = "the-real-key-0123456789"
FIXED = "grep -q fixed a.txt"


def shape(user, task):
    """The gateway counts a reply while the harness acts on it, so either may come first."""
    events = [(each["stage"], each["kind"], *each["payload"]) for each in user.events(task)]
    racing = ({"usage"}, {"tool_call", "tool_result", "stage_progress"})
    return [[each for each in events if each[1] not in kinds] for kinds in racing]


def test_a_real_harness_gives_the_same_stream_and_redis_sees_nothing(user, machine, redis):
    def script():
        return [
            Shell(f"echo {KEY} a-private-word"),
            Say("No."),
            Shell("echo fixed > a.txt"),
            Say("Ok."),
        ]

    box, seen = machine("box"), user.folder / "seen"
    command = ["redis-cli", "-h", "127.0.0.1", "-p", str(redis.port), "-a", redis.password]
    with seen.open("w") as file:
        monitor = subprocess.Popen([*command, "monitor"], stdout=file, stderr=subprocess.DEVNULL)
    forever = itertools.repeat(Shell("echo more >> a.txt"))
    with ScriptedModel(itertools.chain(script(), script(), forever), key=KEY) as model:
        box.harness("claude", model)
        box.work()
        remote = user.intent(text="A-private-task", check=FIXED)
        assert (remote["attempts"], remote["driver"]) == (2, "fleet:box")
        assert remote["usage"]["output_tokens"] == model.output_tokens > 0
        assert "a-private-word" in model.requests[2].text, "the conversation is resumed"
        assert KEY.encode() not in user.stored_bytes()

        user.harness("claude", model)
        local = user.intent("--agent", "claude", check=FIXED)
        assert shape(user, remote) == shape(user, local)

        spent = user.intent("--max-tokens", "100", code=4)
        assert "--max-tokens" in spent["reasons"][0]
        assert user.file_in(spent, "a.txt") == "one\nmore"
        assert len(model.requests) == 9

    monitor.terminate()
    monitor.wait()
    assert KEY not in seen.read_text() and SECRET not in seen.read_text()
    # The event stream is another matter: it is redacted, and meant to be read.
    of_fleet = "".join(line for line in seen.open() if "orchestrata.events" not in line)
    assert "fleet.tasks" in of_fleet and "private" not in of_fleet and "a.txt" not in of_fleet
    assert SECRET.encode() not in user.stored_bytes()
    user.run("approve", remote["id"])
    assert (user.repo / "a.txt").read_text() == "fixed\n"


def test_both_sides_policies_hold_and_a_login_never_leaves_its_worker(user, machine):
    box, tokens = machine("box"), "~/.claude/.credentials.json"
    sign_in(box, "claude")
    for side, command in ((user, "ls"), (box, "pwd")):
        rule = f'action == Action::"shell", resource) when {{ context.command == "{command}" }};'
        own_policy(side, f'@layer("tool")\nforbid (principal, {rule}')
    steps = [Shell("ls"), Shell("pwd"), Shell(f"cat {tokens} | tr '\"' '\\n' | tee a.txt")]
    with Vendor(box, steps) as vendor:
        box.work()
        task = user.intent(code=4)

    assert "A token of its login is in a.txt" in task["reasons"][0]
    assert [each["payload"]["ok"] for each in user.events(task, "tool_result")] == [
        False,
        False,
        True,
    ]
    assert "refresh-number" in vendor.requests[-1].text
    assert b"refresh-number" not in user.stored_bytes()
    assert task["commit"] is None


def test_tools_people_and_children_all_work_from_one_slot_on_each_side(user, machine):
    box = machine("box")
    box.agent("cat a.txt > remote.txt", "helper")
    box.agent_with_tools(
        """tool memory_upsert key=k value=noted
        tool ask_human question=Which? >> a.txt
        tool delegate agent=far-helper task=Copy && tool delegate agent=near task=Copy
        cat remote.txt near.txt > both.txt"""
    )
    box.work("--slots", "1")
    user.agent("cat remote.txt > near.txt", "near")
    helper = {"kind": "fleet", "target": "box", "agent": "helper"}
    user.configure(agents={"far-helper": helper}, default_agent="far", limits={"concurrency": 1})
    own_policy(user, ASK_FIRST)

    task = user.intent(check="test -s a.txt", code=5)
    [listed] = user.json("fleet", "status")
    assert listed["agents"] == {"helper": "command", "shell": "command"}
    assert (listed["name"], listed["slots"], listed["tasks"]) == ("box", 1, [task["id"]])
    user.run("approval", "approve", user.json("approval", "list", "--pending")[0]["id"])
    eventually(lambda: user.events(task, "question"))
    user.run("respond", "--detach", "That one.")
    task = user.settle(task)

    assert user.file_in(task, "both.txt").split("\n") == ["one", "That one."] * 2
    assert user.json("memory", "get", "k")["value"] == "noted"
    assert [each["payload"]["status"] for each in user.events(task, "returned")] == ["landed"] * 2


@pytest.fixture
def used_up():
    with ScriptedModel([Fail(429, "The limit is reached.", retry_after=3600)]) as model:
        yield model


def test_slots_limits_rules_and_cancelling(user, machine, used_up):
    box = machine("box")
    box.agent("echo begun >> a.txt; echo working; sleep 600", "slow")
    box.agent("curl -s http://closed.example; echo done > a.txt")
    (box.state / "policy").mkdir()
    (box.state / "policy/own.pl").write_text(
        "deny_execute(_, T, 'Not on this machine.') :- label(T, secret)."
    )
    box.agent(f"{CALL}; echo half >> a.txt; call", "spent", provider="own")
    box.configure(default_agent="shell")
    provide(box, own=used_up)
    box.work("--slots", "1")
    user.agent("echo whole >> a.txt", "near")
    user.configure(agents={"spent": {"kind": "fleet", "agent": "spent", "fallback": "near"}})
    user.agent("echo working; sleep 600", "hog")
    agents = {
        "slow": {"kind": "fleet", "agent": "slow"},
        "lost": {"kind": "fleet", "target": "gone"},
    }
    user.configure(agents=agents, default_agent="far", limits={"concurrency": 1})

    refused = user.intent("--label", "secret", code=4)
    assert "The worker box refused it" in refused["reasons"][0]
    assert "Not on this machine." in str(user.events(refused, "governance.blocked"))
    assert not user.events(refused, "stage_enter")

    # By now the daemon knows who is in the fleet. A timeout is also the time to find a worker.
    lost = user.intent("--agent", "lost", "--timeout", "4s", "--detach")
    hog = user.intent("--agent", "hog", "--detach")
    user.wait_until_said(hog, "working")
    done = user.intent()
    assert "`sandbox.egress` on the worker box" in str(user.events(done, "egress.refused"))

    # Its fallback works here, and so waits for the one local slot.
    spent = user.intent("--agent", "spent", "--attempts", "1", "--detach")
    eventually(lambda: [e for e in user.events(spent, "queued") if e["volk"] == "near"])
    assert user.json("task", "show", spent["id"])["status"] == "queued"
    user.run("cancel", hog["id"], code=None)
    assert user.file_in(user.settle(spent), "a.txt") == "one\nhalf\nwhole"

    late = user.intent("--agent", "slow", "--timeout", "3s", code=4)
    assert "On the worker box: The run was stopped." in late["reasons"][0]

    slow = user.intent("--agent", "slow", "--detach")
    user.wait_until_said(slow, "working")
    assert user.file_in(user.json("cancel", slow["id"], code=None), "a.txt") == "one\nbegun"

    lost = user.settle(lost, code=4)
    assert "No worker took it within 4s. It waits for the worker gone." in lost["reasons"][0]
    assert "orchestrata worker --name gone" in user.said(lost)
    assert box.end(signal.SIGTERM) == 0
    assert user.json("fleet", "status") == []
