"""Runs that go wrong, through the real CLI, on the real harnesses that start quickest."""

import itertools

import pytest

from support.model import Ask, Fail, Hang, ScriptedModel, Shell
from support.user import PROVIDERS, eventually

KEY = "the-real-key-0123456789"
FIXED = "grep -q fixed a.txt"

quick = pytest.mark.parametrize("kind", ["claude", "codex"])


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_a_rejected_key_blocks_the_task_without_retries(user, kind):
    with ScriptedModel([Shell("echo fixed > a.txt")], key=KEY) as model:
        user.harness(kind, model, key="a-stale-key-0123456789")
        task = user.intent(check=FIXED, code=4)
        assert "key" in task["reasons"][0]
        assert len(model.requests) == 1

        variable = PROVIDERS[kind][0]
        assert user.json("resume", env={variable: KEY})["status"] == "resolved"


@pytest.mark.parametrize(("flag", "value"), [("--max-tokens", "100"), ("--max-usd", "0.0001")])
@quick
def test_a_model_that_never_stops_is_cut_off_with_its_work_kept(user, kind, flag, value):
    with ScriptedModel(itertools.repeat(Shell("echo more >> a.txt")), key=KEY) as model:
        user.harness(kind, model)
        task = user.intent(flag, value, code=4)
        assert flag in task["reasons"][0]
        assert user.file_in(task, "a.txt") == "one\nmore"

        assert user.json("resume", code=4)["attempts"] == 1
        assert len(model.requests) == 1


@quick
def test_quota_errors_never_resolve(user, kind):
    steps = [Shell("echo fixed > a.txt"), Fail(429, "You exceeded your quota.", retry_after=0)]
    with ScriptedModel(steps, key=KEY) as model:
        user.harness(kind, model)
        task = user.intent(check=FIXED, code=4)

    assert "429" in task["reasons"][0] or "quota" in task["reasons"][0]
    assert user.file_in(task, "a.txt") == "fixed"


@quick
def test_a_question_waits_for_its_answer(user, kind):
    steps = [Ask("Which word?", ["fixed", "mended"]), Shell("echo fixed > a.txt")]
    with ScriptedModel(steps, key=KEY) as model:
        user.harness(kind, model)
        task = user.intent(check=FIXED, code=5)
        assert (task["waiting_for"], len(model.requests)) == ("answer", 1)
        assert "Which word?" in " ".join(task["reasons"])

        task = user.json("respond", "The first one")
    assert (task["status"], task["attempts"]) == ("resolved", 1)
    assert "The first one" in model.requests[1].text


@quick
def test_after_a_crash_the_task_waits_for_its_key_and_then_goes_on(user, kind):
    steps = [Shell("echo half > b.txt"), Hang(), Shell("echo fixed > a.txt")]
    with ScriptedModel(steps, key=KEY) as model:
        user.harness(kind, model)
        task = user.intent("--detach", "--attempts", "1", check=FIXED)
        eventually(lambda: len(model.requests) == 2)
        user.kill_daemon()

        variable = PROVIDERS[kind][0]
        task = user.json("task", "show", env={variable: ""})
        assert (task["status"], task["waiting_for"]) == ("waiting", "key")
        assert variable in task["reasons"][0]
        assert user.file_in(task, "b.txt") == "half"

        task = user.settle(task)
    assert (task["artifacts"], task["attempts"]) == (["a.txt", "b.txt"], 2)
