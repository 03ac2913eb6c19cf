"""What happens to a task when its model fails or its quota is gone."""

import time
from datetime import datetime

import pytest

from support.caller import CALL, provide
from support.model import Fail, Say, ScriptedModel, Shell
from support.user import contents, eventually

USED_UP = Fail(429, "The limit is reached.", retry_after=3600)
WORKS = f"{CALL}; echo $ORCHESTRATA_VOLK >> new.txt; call"


def paused(user, task):
    return eventually(lambda: user.events(task, "paused"))[-1]["payload"]


def test_a_real_harness_goes_on_with_a_roles_backup_and_the_user_is_told(user):
    first = ScriptedModel([Shell("echo one > new.txt"), Fail(529)])
    with first, ScriptedModel([Shell("echo two >> new.txt")]) as second:
        user.harness("claude", first)
        user.configure(providers={"spare": {"api": "anthropic", "base_url": second.url}})
        user.configure(agents={"claude": {"role": "coder"}})
        written = f"# Mine.\n{(user.state / 'config.yaml').read_text()}"
        (user.state / "config.yaml").write_text(written)
        user.run("models", "assign", "coder", "anthropic/claude-opus-4-5", "spare/claude-haiku-4-5")
        told = user.run("intent", "Write", "--check", "grep two new.txt").stderr

    assert "fallback from anthropic/claude-opus-4-5 to spare/claude-haiku-4-5: " in told
    assert [request.model for request in first.requests] == ["claude-opus-4-5"] * 2
    assert [request.model for request in second.requests] == ["claude-haiku-4-5"] * 2
    assert (user.state / "config.yaml").read_text() == written


def test_roles_are_assigned_listed_and_cleared(user):
    assert "provider" in user.error("models", "assign", "coder", "gpt-5")
    assert "`openai`" in user.error("models", "assign", "coder", "opnai/gpt-5")
    user.run("models", "assign", "critic", "openai/gpt-5", "ollama/qwen3:8b", "--free-only")
    roles = user.state / "roles.yaml"
    roles.write_text(f"{roles.read_text()}  coder: ~\n")
    told = user.run("models", "assign", "critic", "--strategy", "cheapest").stderr
    assert "`agents.NAME.role: critic`" in told
    role = user.json("models", "list", cwd=user.folder)[-1]
    assert (role["role"], role["strategy"], role["free_only"]) == ("critic", "cheapest", True)
    assert [bool(model["problem"]) for model in role["models"]] == [True, False]
    user.run("models", "assign", "critic", "--clear")
    user.configure(agents={"ask": {"kind": "direct", "role": "critic"}})
    assert "models assign critic" in user.error("intent", "Why?", "--read-only")


def test_codex_takes_over_from_claude_with_a_summary_and_no_attempt_is_spent(user):
    first = ScriptedModel([Shell("echo half > new.txt # the heron"), USED_UP])
    with first, ScriptedModel([Say("Not yet."), Shell("echo whole >> new.txt")]) as second:
        user.harness("claude", first)
        user.harness("codex", second)
        user.configure(agents={"claude": {"fallback": "codex"}})
        task = user.intent("--attempts", "2", check="grep whole new.txt")

    assert (task["agent"], user.file_in(task, "new.txt")) == ("codex", "half\nwhole")
    runs = [(run["agent"], run["status"]) for run in user.json("run", "list")]
    assert runs == [("claude", "exhausted"), *[("codex", "finished")] * 2]
    assert "the heron" in second.requests[0].text and len(first.requests) == 2
    assert "fallback from claude to codex: " in user.run("watch", task["id"]).stdout


def test_five_waiting_tasks_launch_nothing_before_the_reset_even_after_a_crash(user):
    with ScriptedModel([Fail(429, "Wait.", retry_after=3600, times=1)]) as model:
        provide(user, own=model)
        user.configure(limits={"concurrency": 1})
        user.agent("echo x > new.txt", "other")
        user.agent(WORKS, provider="own")
        tasks = [user.intent("--detach", "--attempts", "1") for _ in range(5)]
        pause = paused(user, tasks[-1])
        assert 3500 < datetime.fromisoformat(pause["until"]).timestamp() - time.time() <= 3600
        assert "goes on by itself" in user.json("task", "show", tasks[0]["id"])["reasons"][0]
        user.intent("--agent", "other")

        user.kill_daemon()
        eventually(lambda: len(user.events(tasks[-1], "paused")) == 2)
        assert (len(model.requests), len(user.json("run", "list"))) == (1, 2)
        assert user.json("cancel", tasks.pop()["id"])["status"] == "cancelled"
        user.run("models", "reset")
        assert {user.settle(task)["status"] for task in tasks} == {"resolved"}


def test_waiting_tasks_go_to_the_fallback_and_a_child_does_too(user):
    with ScriptedModel([USED_UP]) as model:
        provide(user, own=model)
        user.configure(limits={"concurrency": 1})
        user.agent("echo spare >> new.txt", "spare", fallback="main")
        user.agent_with_tools("tool delegate agent=main task=Go", "parent")
        user.agent(WORKS, "main", provider="own", fallback="spare")
        tasks = [user.intent("--detach"), user.intent("--detach"), user.intent("--agent", "parent")]
    work = [user.file_in(user.settle(task), "new.txt") for task in tasks]
    assert (work, len(model.requests)) == (["main\nspare", "spare", "spare"], 1)


def test_a_task_goes_on_by_itself_at_the_reset(user):
    with ScriptedModel([Fail(429, "Out of quota.", retry_after=5, times=1)]) as model:
        provide(user, own=model)
        user.agent(WORKS, provider="own")
        user.configure(notify={"command": ["/bin/sh", "-c", 'echo "$0" >> told']})
        task = user.intent("--attempts", "1")
    eventually(lambda: f"{task['id']} paused".encode() in contents([user.home / "told"]))
    second_run = datetime.fromisoformat(user.json("run", "list")[1]["started"])
    assert second_run >= datetime.fromisoformat(paused(user, task)["until"])


@pytest.mark.parametrize("spare", [None, {"kind": "codex"}])
def test_with_no_credit_and_no_usable_fallback_a_person_is_needed(user, spare):
    with ScriptedModel([Fail(402, "Add credit.", times=1)]) as model:
        provide(user, own=model)
        user.configure(agents={"spare": spare} if spare else {})
        user.agent(WORKS, provider="own", fallback="spare" if spare else None)
        [reason] = user.intent(code=4)["reasons"]
        assert "402" in reason and ("not installed" in reason) == bool(spare)
        user.run("resume")


def test_an_unknown_fallback_is_refused_before_anything_runs(user):
    user.agent("true", fallback="codx")
    assert "`codex`" in user.error("intent", "Fix it")


def test_after_a_restart_a_role_with_default_models_waits_for_their_key(user):
    with ScriptedModel([Fail(429, retry_after=3600, times=1)]) as model:
        own = {"base_url": f"{model.url}/v1", "free": True, "models": {"m": {"quality": 1}}}
        user.configure(providers={"openai": own}, roles={"coder": {"free_only": True}})
        user.agent(WORKS, role="coder")
        key = {"OPENAI_API_KEY": "the-real-key-0123"}
        paused(user, task := user.intent("--detach", env=key))
        user.kill_daemon()
        assert user.json("task", "show", task["id"])["waiting_for"] == "key"
        user.run("models", "reset", env=key)
        assert user.settle(task)["status"] == "resolved"


@pytest.mark.parametrize("failure", [USED_UP, Fail(500)], ids=["quota", "outage"])
def test_free_only_pauses_rather_than_pay(user, failure):
    with ScriptedModel([failure]) as free, ScriptedModel() as paid:
        provide(user, paid=paid)
        user.configure(
            providers={"own": {"api": "openai", "base_url": f"{free.url}/v1", "free": True}}
        )
        user.configure(
            roles={"coder": {"model": "own/small", "backups": "paid/m", "free_only": True}}
        )
        user.agent(WORKS, role="coder")
        paused(user, user.intent("--detach"))
    assert (free.requests[0].model, paid.requests) == ("small", [])
    assert failure is not USED_UP or "tried again" in user.run("models", "list").stdout


def test_after_a_restart_a_command_brings_back_the_key_of_a_paused_tasks_fallback(user):
    with ScriptedModel([USED_UP]) as own, ScriptedModel(key="the-spare-key-0123") as spare:
        provide(user, own=own)
        keys = {"OPENAI_API_KEY": "the-spare-key-0123"}
        user.env["OPENAI_BASE_URL"] = f"{spare.url}/v1"
        user.agent(WORKS, "spare", provider="openai")
        user.agent(WORKS, provider="own")
        paused(user, task := user.intent("--detach", env=keys))
        user.kill_daemon()
        user.agent(WORKS, provider="own", fallback="spare")
        eventually(lambda: "$OPENAI_API_KEY" in paused(user, task)["reason"])
        elsewhere = {"OPENAI_API_KEY": "another-key-0123", "OPENAI_BASE_URL": f"{own.url}/v1"}
        user.run("task", "list", env=elsewhere)
        assert user.settle(task, env=keys)["agent"] == "spare"


def test_models_reset_tries_an_agent_again_that_had_no_credit(user):
    with ScriptedModel([Fail(402, times=1)]) as own, ScriptedModel([USED_UP]) as spare:
        provide(user, own=own, spare=spare)
        user.agent(WORKS, "spare", provider="spare")
        user.agent(WORKS, provider="own", fallback="spare")
        paused(user, task := user.intent("--detach"))
        user.run("models", "reset")
        # Sooner than the minute after which a paused task looks again by itself.
        eventually(lambda: len(own.requests) == 2, 40)
        assert user.settle(task)["agent"] == "shell"
