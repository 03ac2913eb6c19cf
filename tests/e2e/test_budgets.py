"""Limits on tokens and money, and the report of what was spent."""

import itertools

import pytest

from support.caller import CALL, at_noon, provide
from support.model import Say, ScriptedModel, Shell
from support.user import eventually


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_harness_that_never_stops_is_cut_off_within_one_call(user, kind):
    done = []
    steps = iter(lambda: Say("Done.") if done else Shell("echo more >> new.txt"), None)
    with ScriptedModel(steps) as model:
        user.harness(kind, model)
        task = user.intent("--max-usd", "0.1", code=4)
        costs = [event["payload"]["charged_usd"] for event in user.events(task, "usage")]
        assert len(costs) == len(model.requests) > 1
        assert sum(costs[:-1]) < 0.1 <= sum(costs)
        assert "--max-usd" in task["reasons"][0]
        assert "more" in user.file_in(task, "new.txt")

        done.append(True)
        assert user.json("resume", "--max-usd", "5")["status"] == "resolved"


def test_eight_parallel_runs_share_the_days_limit_and_usage_reports_them(user):
    at_noon(user)
    with ScriptedModel(itertools.repeat(Say("More."))) as model:
        provide(user, own=model)
        user.configure(limits={"usd_per_day": 0.1, "concurrency": 8})
        wait = f"echo x > new.txt; echo ready; until [ -e {user.bin}/go ]; do sleep 0.05; done"
        user.agent(f"{CALL}; {wait}; while call; do :; done; sleep 60", provider="own")
        tasks = [user.intent("--detach") for _ in range(8)]
        eventually(lambda: len(list(user.state.glob("workspaces/*/clone/tree/new.txt"))) == 8)
        (user.bin / "go").touch()
        tasks = [user.settle(task, code=4) for task in tasks]

    assert all("usd_per_day" in task["reasons"][0] and task["commit"] for task in tasks)
    report = user.json("usage")
    [row] = report["rows"]
    assert (row["project"], row["agent"], row["model"]) == ("project", "shell", "own/m")
    assert row["calls"] == len(model.requests) > 8
    assert 0.1 <= report["today_usd"] == row["usd"] < 0.1 + row["usd"] / row["calls"]
    assert "own/m" in user.run("usage", "--by", "model").stdout


@pytest.mark.parametrize("limit", ["tokens_per_run", "usd_per_run", "tokens_per_day"])
def test_a_run_and_a_day_have_limits_of_their_own(user, limit):
    at_noon(user)
    with ScriptedModel() as model:
        provide(user, own=model)
        user.configure(limits={limit: 0.0001 if "usd" in limit else 1})
        user.agent(
            f"{CALL}; call; [ -e new.txt ] || {{ echo x > new.txt; call; sleep 60; }}",
            provider="own",
        )
        assert limit in user.intent(code=4)["reasons"][0]
        assert len(model.requests) == 1
        user.json("resume", code=4 if "day" in limit else 0)


def test_a_child_stops_at_its_parents_limit(user):
    with ScriptedModel() as model:
        provide(user, own=model)
        user.agent(f"{CALL}; while call; do :; done; sleep 60", "child", provider="own")
        script = f"{CALL}; call; tool delegate agent=child task=Go; call; sleep 60"
        user.agent_with_tools(script, provider="own")
        task = user.intent("--max-usd", "0.02", code=4)
    assert 0.02 <= task["usage"]["usd"] < 0.02 * (1 + 1 / (len(model.requests) - 1))
