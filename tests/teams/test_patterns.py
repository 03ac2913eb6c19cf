"""One contract for the four patterns, and then what is particular to each."""

import contextlib
import itertools
import sqlite3

import pytest

from orchestrata.flows.patterns import PATTERNS
from orchestrata.flows.selector import Traits, select
from support.model import Say, ScriptedModel
from support.team import OBEY, finished_runs, hire, parts, reached, release, says, until

every_pattern = pytest.mark.parametrize("pattern", PATTERNS)
TRAITS = dict.fromkeys(Traits.__struct_fields__[:5], False)


def cast(user, pattern, last):
    """In each pattern an earlier run finishes, and then `second` runs `last`."""
    division = {"parts": [{"task": "A", "agent": "first"}, {"task": "B", "agent": "second"}]}
    hire(
        user,
        first="echo first >> a.txt; echo Began; " + says({"handoff": "second"}),
        second=f"echo second >> b.txt; {last}",
        planner=says(division),
        router=says({"agent": "second", "reason": "It knows b."}),
    )
    return ("--pattern", pattern)


@pytest.mark.parametrize(
    ("pattern", "damaged"), [*zip(PATTERNS, [False] * 4, strict=True), ("pipeline", True)]
)
def test_after_a_crash_no_finished_run_is_repeated_and_it_lands_as_one(user, pattern, damaged):
    flags = cast(user, pattern, f"{until(user, 'go')}; echo Ended")
    user.configure(limits={"concurrency": 1})
    task = user.intent(*flags, "--detach", check="grep second b.txt")
    reached(user, "go")
    user.kill_daemon()
    (file,) = user.state.glob(f"workspaces/{task['id']}/checkpoints/*.sqlite")
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        rows = database.execute("SELECT rowid, checkpoint FROM checkpoints").fetchall()
        for row, data in rows if damaged else ():
            altered = data.replace(b"position", b"positron")
            database.execute(
                "UPDATE checkpoints SET checkpoint = ? WHERE rowid = ?", (altered, row)
            )
    release(user, "go")
    task = user.settle(task)

    assert (task["status"], task["verified"], task["driver"]) == (
        "resolved",
        True,
        f"flow:{pattern}",
    )
    assert set(finished_runs(user, task).values()) == {1}
    assert user.file_in(task, "a.txt") == ("one" if pattern == "router" else "one\nfirst")
    assert "Ended" in task["output"]["summary"]
    assert ("SHA-256" in user.said(task)) == damaged
    user.run("approve")
    assert user.git("rev-list", "--count", "HEAD") == "2"
    assert user.git("branch", "--format=%(refname:short)") == "main"


@every_pattern
def test_a_failure_is_never_resolved_and_resume_repeats_only_that(user, pattern):
    flags = cast(user, pattern, f"test -e {user.bin}/go")
    task = user.intent(*flags, "--attempts", "1", code=3)
    assert "(second, tsk_" in task["reasons"][0]
    release(user, "go")
    task = user.json("resume")
    assert task["status"] == "resolved"
    assert set(finished_runs(user, task).values()) == {1}


def test_specialists_run_side_by_side_and_their_outputs_are_merged(user):
    def work(name, confidence):
        claims = says({"confidence": confidence, "obstacles": [name], "evidence": [f"file:{name}"]})
        return {"task": f"touch {name}; {until(user, name)}; {claims}"}

    too_many = says({"parts": [work("x", 1)] * 6})
    two = says({"parts": [work("x", 0.9), work("y", 0.4)]})
    hire(user, coder=OBEY, planner=f"if grep -q 'must be 1 to 5'; then {two}; else {too_many}; fi")
    task = user.intent("--pattern", "subagent", "--detach")
    for step, name in itertools.product((reached, release), "xy"):
        step(user, name)
    output = user.settle(task)["output"]
    assert (output["artifacts"], output["confidence"]) == (["x", "y"], 0.4)
    assert sorted(output["obstacles"]) == ["x", "y"]
    assert all(each["found"] for each in output["evidence"])


def test_a_pipeline_is_exempt_from_the_limit_on_children_and_not_from_depth(user):
    stages = [
        {"task": "echo 1 > log; echo from-one"},
        {"task": 'grep -o "coder: from-on[e]" <<<"$prompt" >> log'},
        {"task": "tool delegate agent=coder task=true >> log; true"},
    ]
    hire(user, coder=OBEY, planner=says({"parts": stages}))
    user.configure(limits={"children": 1, "depth": 2})
    first, second, third = user.file_in(user.intent("--pattern", "pipeline"), "log").splitlines()
    assert (first, second) == ("1", "coder: from-one")
    assert "2 agents deep" in third
    user.configure(limits={"depth": 1})
    assert "limits.depth" in user.error("intent", "Do it", "--pattern", "pipeline")


def test_a_handoff_to_the_user_waits_across_a_restart(user):
    ask = says({"handoff": "user", "message": "Which colour?"})
    hire(
        user,
        front=f"if grep -q Green; then {says({'handoff': 'painter'})}; else {ask}; fi",
        painter="grep -o 'The answer: .*' | head -1 > a.txt",
    )
    task = user.intent("--pattern", "handoff", code=5)
    assert (task["waiting_for"], task["reasons"]) == ("answer", ["It asks: Which colour?"])
    user.kill_daemon()
    task = user.json("respond", "Green")
    assert user.file_in(task, "a.txt") == "The answer: Green"
    assert [part["agent"] for part in parts(user, task).values()] == ["front", "front", "painter"]


def test_control_cannot_pass_for_ever(user):
    hire(user, loop=f"date +%N > a.txt; {says({'handoff': 'loop'})}")
    user.configure(limits={"children": 2})
    task = user.intent("--pattern", "handoff", code=3)
    assert task["reasons"] == ["Control passed 2 times, and `limits.children` allows no more."]


def test_the_router_is_a_cheap_model_that_one_budget_covers(user):
    with ScriptedModel([Say('```json\n{"agent": "b", "reason": "It is about b."}\n```')]) as model:
        user.env |= {"ANTHROPIC_API_KEY": "a-key", "ANTHROPIC_BASE_URL": model.url}
        user.agent("echo b > b.txt", "b", description="Knows b.txt")
        user.agent("echo a > a.txt", "a")
        task = user.intent("--pattern", "router", "--max-tokens", "1", code=None)
        assert task["artifacts"] == ["b.txt"]
    (request,) = model.requests
    assert "haiku" in request.model
    assert "Knows b.txt" in request.text
    assert task["usage"]["input_tokens"] == model.input_tokens
    assert user.events(task, "chosen")[0]["payload"]["reason"] == "It is about b."


def test_the_selectors_rules_apply_in_their_order():
    for flags in itertools.product([False, True], repeat=5):
        classification, parallel, human, emerges, linear = flags
        fitting = {
            "router": classification and not parallel,
            "handoff": human and emerges,
            "pipeline": linear and not parallel,
            "subagent": True,
        }
        assert select(Traits(*flags))[0] == next(name for name, fits in fitting.items() if fits)


def test_auto_tells_its_choice_and_routes_by_class(user):
    traits = says(TRAITS | {"is_classification": True, "class": "bug"})
    hire(user, coder="false", fixer="echo fixed > a.txt", router=traits)
    user.configure(
        routing=[{"class": "docs", "agent": "coder"}, {"class": "bug", "agent": "fixer"}]
    )
    task = user.intent("--pattern", "auto")
    chosen = [event["payload"] for event in user.events(task, "chosen")]
    assert chosen[0] == {
        "what": "pattern",
        "choice": "router",
        "reason": "One specialist can do it.",
    }
    assert (chosen[1]["choice"], user.file_in(task, "a.txt")) == ("fixer", "fixed")


def test_rules_route_a_plain_intent_with_no_team(user):
    hire(user, coder="echo coder > a.txt", writer="echo writer > a.txt", router="false")
    rules = [{"label": "docs", "agent": "writer"}, {"path": "**/*.txt", "agent": "writer"}]
    user.configure(routing=rules)
    cases = [
        ((), "Mend it, e.g. now", "coder"),
        (("--label", "docs"), "Mend it", "writer"),
        (("--allow", "a.txt"), "Mend it", "writer"),
        ((), "Mend `a.txt`.", "writer"),
        (("--label", "docs", "--agent", "coder"), "Mend it", "coder"),
    ]
    for flags, text, agent in cases:
        assert user.intent(*flags, text=text)["agent"] == agent
    assert len(user.json("task", "list")) == len(cases)
    with open(f"/proc/{user.daemon_pid()}/maps") as libraries:
        assert "ormsgpack" not in libraries.read()
    user.configure(routing=[{"agent": "writer"}])
    assert "lacks" in user.error("intent", "Do it")
