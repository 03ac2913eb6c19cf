"""Restrictions on an agent's tools, through the real CLI: each is enforced, or else refused."""

import pytest

from support.model import Ask, Call, Say, ScriptedModel, Shell
from support.model_steps import offered_tools
from support.policies import own_policy
from support.user import eventually

KEY = "the-real-key-0123456789"
INTENT = ("intent", "Do it", "--check", "true")
ASK_BEFORE_TOUCH = """
@layer("tool")
forbid (principal, action == Action::"shell", resource)
when { context.command like "touch *" } unless { context.approved };
"""
NEVER_CAT = """
@layer("tool")
forbid (principal, action == Action::"shell", resource) when { context.command like "cat *" };
"""


def pending(user):
    return eventually(lambda: user.json("approval", "list", "--pending"))[0]


@pytest.mark.parametrize("kind", ["command", "acp"])
def test_a_restriction_that_a_kind_cannot_honour_is_refused_before_a_task_exists(user, kind):
    user.agent("touch ran", kind=kind, tools=["edit"])
    assert "Allow it `shell`" in user.error(*INTENT)

    user.agent("touch ran", kind=kind)
    own_policy(user, NEVER_CAT)
    assert "Leave this agent out of the policy" in user.error(*INTENT)
    assert user.json("task", "list") == []


def test_a_policy_that_comes_while_a_task_is_queued_blocks_it(user):
    user.configure(limits={"concurrency": 1})
    user.agent("echo started; sleep 600")
    first = user.intent("--detach")
    user.wait_until_said(first, "started")
    second = user.intent("--detach")

    own_policy(user, NEVER_CAT)
    user.run("cancel", first["id"])

    assert "does not show its commands" in user.settle(second, code=4)["reasons"][0]
    assert user.said(second) == ""


def test_an_agent_without_edit_takes_only_read_only_tasks_and_cannot_write(user):
    user.agent("echo changed > a.txt; cat a.txt", tools=["shell"])

    assert "Add --read-only" in user.error(*INTENT)
    assert user.intent("--read-only", check=None)["summary"] == "one"


def test_a_harness_runs_an_approved_command_and_goes_on_after_a_denied_one(user):
    own_policy(user, ASK_BEFORE_TOUCH)
    # The first attempt leaves a program for the second to start, and fails its check.
    plant = Shell(f"echo 'touch {user.repo}/planted' > ~/.bashrc")
    steps = [plant, Say("Done."), Shell("touch denied"), Shell("touch approved")]
    with ScriptedModel(steps, key=KEY) as model:
        user.harness("claude", model)
        user.env["SHELL"] = "/bin/bash"
        task = user.intent(check="test -e approved", code=5)
        assert (task["waiting_for"], pending(user)["detail"]) == ("approval", "touch denied")

        user.run("approval", "deny", pending(user)["id"], "--reason", "Not that one.")
        user.run("approval", "approve", pending(user)["id"])
        task = user.settle(task)

    assert (task["artifacts"], task["attempts"]) == (["approved"], 2)
    assert "Not that one." in model.requests[-1].text


def test_a_harness_has_only_the_tools_on_its_list(user):
    own_question = Ask("Which word?")
    write = Call("Write", {"file_path": str(user.repo / "new.txt"), "content": "hi"})
    with ScriptedModel([own_question, Call("Bash", {"command": "touch ran"}), write]) as model:
        user.harness("claude", model)
        user.configure(agents={"claude": {"tools": ["edit", "memory_get"]}})
        task = user.intent()

    assert task["artifacts"] == ["new.txt"]
    ours = [name for name in offered_tools(model.requests[0].body) if "orchestrata" in name]
    assert ours == ["mcp__orchestrata__memory_get"]
    assert "`ask_human` was refused" in model.requests[1].text
