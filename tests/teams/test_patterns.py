"""One contract for the four patterns, and then what is particular to each."""

import contextlib
import itertools
import sqlite3
import subprocess
import sys

import pytest

from orchestrata.flows.patterns import PATTERNS
from orchestrata.flows.selector import Traits, select
from support.model import Say, ScriptedModel
from support.team import OBEY, TOKEN, finished_runs, hire, parts, reached, release, says, until
from support.user import eventually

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


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_finished_run_is_repeated_after_a_crash_or_a_failure_and_it_lands_as_one(user, pattern):
    flags = cast(user, pattern, f"{until(user, 'go')}; test -e {user.bin}/mended && echo Ended")
    user.configure(limits={"concurrency": 1, "attempts": 1})
    damaged = pattern == "pipeline"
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
    assert "(second, tsk_" in user.settle(task, code=3)["reasons"][0]
    release(user, "mended")
    task = user.json("resume")

    assert not file.exists()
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


def test_specialists_run_side_by_side_and_their_outputs_are_merged(user):
    def work(name, confidence):
        claims = says({"confidence": confidence, "obstacles": [name], "evidence": [f"file:{name}"]})
        return {"task": f"touch {name}; {until(user, name)}; {claims}"}

    too_many = says({"parts": [work("x", 1)] * 6})
    two = says({"parts": [work("x", 0.9), work("y", 0.4)]})
    told = "grep -A99 'It is kind' | grep -q 'must be 1 to 5'"
    hire(user, coder=OBEY, planner=f"if {told}; then {two}; else {too_many}; fi")
    task = user.intent("--pattern", "subagent", "--accept", "It is kind", "--detach")
    for step, name in itertools.product((reached, release), "xy"):
        step(user, name)
    output = user.settle(task)["output"]
    assert (output["artifacts"], output["confidence"]) == (["x", "y"], 0.4)
    assert sorted(output["obstacles"]) == ["x", "y"]
    assert all(each["found"] for each in output["evidence"])

    # A part that failed before a `cancel` is tried again by the first `resume`.
    flaky = {"task": f"touch f; test -e {user.bin}/z"}
    hire(user, coder=OBEY, planner=says({"parts": [flaky, work("z", 1)]}))
    task = user.intent("--pattern", "subagent", "--attempts", "1", "--detach")
    reached(user, "z")
    eventually(lambda: len(user.events(task, "returned")) == 2)
    user.run("cancel", task["id"])
    release(user, "z")
    assert user.json("resume", task["id"])["artifacts"] == ["f", "z"]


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


def test_a_handoff_to_the_user_waits_across_a_restart_and_control_cannot_pass_for_ever(user):
    def ask(question):
        return says({"handoff": "user", "message": question})

    hire(
        user,
        front=f"if grep -q Green; then {says({'handoff': 'painter'})}; else {ask('Colour?')}; fi",
        painter=f"grep -o 'The answer: .*' > a.txt; grep -q Matt a.txt || {ask('Finish?')}",
    )
    task = user.intent("--pattern", "handoff", code=5)
    assert (task["waiting_for"], task["reasons"]) == ("answer", ["It asks: Colour?"])
    user.kill_daemon()
    user.run("cancel")
    assert user.json("resume", code=5)["reasons"] == ["It asks: Colour?"]
    assert user.events(task, "verdict") == []
    user.run("respond", f"Green {TOKEN}", code=5)
    (file,) = user.state.glob(f"workspaces/{task['id']}/checkpoints/*.sqlite")
    assert TOKEN.encode() not in file.read_bytes()
    task = user.json("respond", "Matt", code=5)
    assert "adds what looks like a secret" in task["reasons"][0]
    assert user.file_in(task, "a.txt") == f"The answer: Green {TOKEN}\nThe answer: Matt"
    assert [p["agent"] for p in parts(user, task).values()] == ["front"] * 2 + ["painter"] * 2

    hire(user, loop=f"date +%N > a.txt; {says({'handoff': 'loop'})}")
    user.configure(limits={"children": 2})
    task = user.intent("--pattern", "handoff", code=3)
    assert task["reasons"][0].startswith("Control passed 2 times. To go on, raise")


def test_a_team_answers_takes_uncommitted_work_and_mends_a_conflict_at_landing(user):
    mend = "grep -v '^[<=>]' a.txt | sort -o a.txt"
    hire(user, coder=f"if grep -q '<<<' a.txt; then {mend}; else echo team > a.txt; cat b.txt; fi")
    user.write({"b.txt": "draft\n"})
    flags = ("--pattern", "router", "--dirty")
    answer = user.intent(*flags, "--read-only", check=None)
    assert (answer["summary"], answer["commit"]) == ("draft", None)
    task = user.intent(*flags)
    assert (task["summary"], task["artifacts"]) == ("draft", ["a.txt"])

    user.commit({"a.txt": "mine\n"})
    user.run("approve", code=3)
    assert user.file_in(user.settle(task), "a.txt") == "mine\nteam"
    user.run("approve")
    assert user.git("status", "--porcelain") == "M a.txt\n M b.txt"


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


def test_rules_route_a_plain_intent_with_no_team_and_auto_tells_its_choice(user):
    traits = says(TRAITS | {"is_classification": True, "class": "bug"})
    hire(user, **{name: f"echo {name} > a.txt" for name in ("coder", "writer", "fixer")})
    user.agent(traits, "router", role="router")
    user.configure(default_agent="coder")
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
    assert (chosen[1]["choice"], user.file_in(task, "a.txt")) == ("fixer", "fixer")


def test_a_daemon_starts_with_no_code_of_a_team():
    program = "import sys, orchestrata.server.daemon; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "orchestrata.kernel" in loaded and "orchestrata.flows" not in loaded
