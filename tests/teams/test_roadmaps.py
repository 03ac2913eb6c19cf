"""From a goal to a roadmap, its approval, its steps and one landing."""

import itertools
import json

import pytest
from e2e.test_terminal import Terminal

from orchestrata.config.defaults import built_in
from orchestrata.config.load import Configuration
from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Intent
from orchestrata.flows.cast import Cast
from orchestrata.flows.roadmap.reading import parse
from orchestrata.flows.roadmap.validation import as_yaml, validated
from support.model import Say, ScriptedModel, Shell, Use
from support.team import OBEY, finished_runs, hire, parts, reached, release, says, until
from support.user import CLI, eventually


def step(name, task, *after, **more):
    return {"id": name, "task": task, "depends_on": after, **more}


def planned(user, *steps, flags=(), check="true", **groups):
    roadmap = json.dumps({"steps": steps, "groups": groups})
    return user.json(
        "plan", "Goal", "--steps", "-", "--check", check, *flags, stdin=roadmap, code=5
    )


def test_from_goal_to_audit_on_two_real_harnesses(user):
    roadmap = {"steps": [step("write", "Write it", agent="codex", checks=["test -e new.txt"])]}
    claude_steps = [Say(f"Here:\n```json\n{json.dumps(roadmap, indent=2)}\n```")]
    claude_steps += [Shell("echo new > new.txt"), Say("Written.")]
    codex_steps = [
        Use("memory_upsert", {"key": "plan", "value": "Delegated"}),
        Use("delegate", {"agent": "claude", "task": "Add new.txt"}),
        Shell("cp new.txt a.txt"),
    ]
    with ScriptedModel(claude_steps) as claude, ScriptedModel(codex_steps) as codex:
        user.harness("claude", claude)
        user.harness("codex", codex)
        shown = user.run("plan", "Add a file", "--check", "grep new a.txt", code=5).stdout
        assert "check: test -e new.txt" in shown
        assert codex.requests == []
        task = user.json("approve")

    assert (task["status"], task["verified"]) == ("resolved", True)
    assert [check["command"] for check in task["checks"]] == ["grep new a.txt", "test -e new.txt"]
    assert task["usage"]["output_tokens"] == claude.output_tokens + codex.output_tokens
    user.run("approve")
    assert (user.repo / "a.txt").read_text() == "new\n"
    assert user.json("memory", "get", "plan")["author"] == "codex"
    user.run("audit", "verify")
    audited = {(each["kind"], each["action"]) for each in user.json("audit", "list")}
    assert {("approval", "roadmap"), ("approval", "land"), ("delegation", "delegate")} <= audited


def test_a_bad_plan_goes_back_to_the_planner_a_bounded_number_of_times(user):
    answers = [
        "echo '{\"steps\": ['",
        says({"steps": [step("a", "A", "b"), step("b", "B", "a")]}),
        says({"steps": [step("a", "A", agent="nobody")]}),
        says({"steps": [step("a", "touch a")]}),
    ]
    cases = "".join(f"{n}) {answer};; " for n, answer in enumerate(answers, 1))
    hire(user, coder=OBEY, planner=f"tail -1; echo; case $ORCHESTRATA_ATTEMPT in {cases} esac")
    task = user.json("plan", "Goal", code=4)
    assert "no agent named `nobody`" in task["reasons"][0]
    heard = user.said(parts(user, task)["plan-1"])
    assert "JSON is broken" in heard
    assert "form a cycle" in heard
    assert user.json("resume", code=5)["roadmap"]["steps"][0]["agent"] == "coder"


def test_the_user_can_have_it_planned_again_or_edit_it_and_nothing_runs_before_approval(user):
    first, second = (says({"steps": [step(name, f"touch {name}")]}) for name in ("one", "two"))
    planner = f"case $(cat) in *Fail*) ;; *Smaller*) {second};; *) {first};; esac"
    hire(user, coder=f'{OBEY}; ! grep Smaller <<<"$prompt"', planner=planner)
    task = user.json("plan", "Goal", "--check", "true", "--attempts", "1", code=5)
    assert "approve" in user.error("resume", task["id"], code=1)
    user.run("cancel")
    assert user.json("resume", code=5)["roadmap"] == task["roadmap"]
    assert user.events(task, "verdict") == []

    # As a crash in the midst of `approve` leaves it.
    brief = user.state / f"briefs/{task['id']}.json"
    brief.write_text(brief.read_text().replace('"approved":false', '"approved":true'))
    # It is planned again while the editor is open.
    user.write(
        {"editor": f"#!/bin/sh\necho '# Mine' >> $1; {CLI} respond Smaller </dev/null; true"}
    )
    user.env |= {"EDITOR": "./editor", "TMPDIR": str(user.folder)}
    terminal = Terminal(user, "roadmap", "edit")
    terminal.expect("has changed since you opened it")
    assert [file.read_text()[-7:] for file in user.folder.glob("roadmap-*")] == ["# Mine\n"]
    stands = user.json("respond", "Fail", code=5)
    assert (stands["roadmap"]["steps"][0]["id"], stands["commit"]) == ("two", None)
    assert "not planned anew" in stands["reasons"][0]

    text = user.run("roadmap", "show", "--yaml").stdout
    assert "no step" in user.error(
        "roadmap", "edit", "--steps", "-", stdin=f"{text}  depends_on: [x]"
    )
    saved = "\ufeff" + text.replace("touch two", "touch mine").replace("\n", "\r\n")
    user.run("roadmap", "edit", "--steps", "-", stdin=saved)
    assert list(parts(user, task)) == ["plan-1", "plan-2", "plan-3"]
    assert user.json("approve")["artifacts"] == ["mine"]
    assert "Cannot edit" in user.error("roadmap", "edit", "--steps", "-", stdin=text, code=1)


def test_a_step_starts_when_its_own_dependencies_are_done_and_survives_a_crash(user):
    hire(user, coder=OBEY)
    task = planned(
        user,
        step("slow", f"touch slow; {until(user, 'slow')}"),
        step("quick", "echo quick >> log"),
        step("next", "echo next >> log", "quick"),
        step("last", "ls slow >> log", "slow", "next"),
    )
    user.run("approve", "--detach")
    eventually(lambda: parts(user, task).get("step:next", {}).get("status") == "landed")
    reached(user, "slow")
    user.kill_daemon()
    release(user, "slow")
    assert user.file_in(user.settle(task), "log") == "quick\nnext\nslow"
    assert set(finished_runs(user, task).values()) == {1}


def test_a_failed_step_is_retried_and_blocks_only_what_depends_on_it(user):
    hire(user, coder=OBEY)
    task = planned(
        user,
        step("flaky", 'touch flaky; test "$ORCHESTRATA_ATTEMPT" = 2'),
        step("broken", "touch broken", checks=["false"]),
        step("after", "touch after", "broken"),
        flags=("--attempts", "2"),
    )
    task = user.json("approve", code=3)
    assert task["artifacts"] == ["flaky"]
    assert "`step:after` did not start: it depends on `broken`." in task["reasons"]
    assert (
        user.file_in(user.json("task", "show", parts(user, task)["step:broken"]["id"]), "broken")
        == ""
    )
    user.run("reject")
    eventually(lambda: not list(user.state.glob("workspaces/*")))
    assert user.git("branch", "--format=%(refname:short)") == "main"


def test_parallel_steps_that_conflict_end_merged_or_in_needs_work(user):
    mend = f'test -e {user.bin}/able && grep "^[xy]" a.txt | sort -o a.txt; echo Tried'
    hire(user, coder=f'if grep -q "<<<" a.txt; then {mend}; else {OBEY}; fi')

    def conflict(tag, attempts, code):
        steps = (step(name, f"echo {name} > a.txt; {until(user, name + tag)}") for name in "xy")
        task = planned(user, *steps, flags=("--attempts", attempts))
        user.run("approve", task["id"], "--detach")
        for action, name in itertools.product((reached, release), "xy"):
            action(user, name + tag)
        return user.settle(task, code=code)

    task = conflict("1", "1", code=3)
    assert "marker" in user.json("resume", code=3)["reasons"][0]
    [stuck] = (part for part in parts(user, task).values() if part["status"] == "needs_work")
    kept = user.file_in(user.json("task", "show", stuck["id"]), "a.txt")
    assert {"x", "y"} <= set(kept.splitlines())
    release(user, "able")
    assert user.file_in(conflict("2", "2", code=0), "a.txt") == "x\ny"


def test_the_whole_is_judged_again_and_mended_for_the_gate_and_for_the_user(user):
    mend = "grep -o -m1 'Call it [a-z]*' > name || touch needed"
    hire(user, coder=f"if [ -e part ]; then {mend}; else touch part; fi")
    planned(user, step("only", "Do it"), check="test -e needed")
    task = user.json("approve")
    assert (task["verified"], task["artifacts"]) == (True, ["name", "needed", "part"])
    assert user.file_in(user.json("respond", "Call it heron"), "name") == "Call it heron"


def test_a_mend_leaves_the_approved_paths_only_on_the_users_word(user):
    hire(user, coder="if [ -e part ]; then touch needed; else touch part; fi")
    only = step("only", "Do it", allow=["part"])
    planned(user, only, check="test -e needed", flags=("--attempts", "2"))
    assert "outside the allowlist: needed" in str(user.json("approve", code=3)["reasons"])
    assert user.json("respond", "Add what is needed")["artifacts"] == ["needed", "part"]


def test_groups_have_patterns_and_a_task_has_its_own_concurrency(user):
    ask = says({"handoff": "user", "message": "Which?"})
    hire(
        user,
        coder=OBEY,
        other="touch routed",
        front=f"if grep -q Green; then touch green; else {ask}; fi",
        router=says({"agent": "other"}),
    )
    user.configure(limits={"concurrency": 1})
    task = planned(
        user,
        step("one", f"echo 1 > log; {until(user, 'x')}", group="line"),
        step("two", "echo 2 >> log", group="line"),
        step("beside", f"touch beside; {until(user, 'y')}"),
        step("routed", "Do it", group="pick"),
        step("talk", "Do it", group="talk", agent="front"),
        step("end", "cp green end", "talk"),
        flags=("--concurrency", "4"),
        line="pipeline",
        pick="router",
        talk="handoff",
    )
    user.run("approve", "--detach")
    for name in "xy":
        reached(user, name)
    for name in "xy":
        release(user, name)
    assert user.settle(task, code=5)["artifacts"] == ["beside", "log", "routed"]
    task = user.json("respond", "Green")
    assert (user.file_in(task, "log"), "end" in task["artifacts"]) == ("1\n2", True)


def test_one_budget_covers_every_step_and_resume_raises_it(user):
    with ScriptedModel([Shell("touch a"), Say("Done."), Shell("touch b")]) as model:
        user.harness("claude", model)
        planned(user, step("a", "A"), step("b", "B", "a"), flags=("--max-tokens", "10"))
        task = user.json("approve", code=4)
        assert (len(model.requests), "limit is 10" in task["reasons"][0]) == (1, True)
        assert user.json("resume", "--max-tokens", "1M")["artifacts"] == ["a", "b"]


CAST = Cast(Configuration(built_in(), (), ()), {}, None, Intent("Goal", "codex"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("steps: [{id: a}]", "lacks"),
        ("steps: []", "1 to 100 steps"),
        ("steps: [{id: a, task: A, after: [b]}]", "after` is an unknown key"),
        ("steps: [{id: a, task: A, task: B}]", "duplicate"),
        ("steps: [{id: a, task: A}, {id: a, task: B}]", "Two steps"),
        ("steps: [{id: a/b, task: A}]", "An id is"),
        ("steps: [{id: a, task: ' '}]", "empty"),
        ("steps: [{id: a, task: A, depends_on: [a]}]", "cycle"),
        ("steps: [{id: a, task: A, role: codr}]", "nearest is `coder`"),
        ("steps: [{id: a, task: A, allow: [../x]}]", "names nothing"),
        ("steps: [{id: a, task: A, group: g}]", "no pattern"),
        ("steps:\n\t- id: a", "line 2"),
        ("[" * 100_000, "nest"),
        (
            "{groups: {g: pipeline}, steps: [{id: a, task: A, group: g, depends_on: [b]},"
            " {id: b, task: B, group: g}]}",
            "cycle",
        ),
    ],
    ids=range(14),
)
def test_a_roadmap_that_cannot_run_is_refused_with_the_cause(text, problem):
    with pytest.raises(UsageError, match=problem):
        validated(parse(text), CAST, "/project")


def test_a_roadmap_reads_as_it_is_typed_and_as_it_is_printed():
    text = "steps:\n- {id: 1, task: no, checks: [true]}\n- {id: 2, task: 'null', depends_on: [1],"
    roadmap = validated(parse(text + " read_only: true, group: }"), CAST, "/project")
    first, second = roadmap.steps
    assert (first.task, first.checks, second.depends_on, second.read_only) == (
        "no",
        ("true",),
        ("1",),
        True,
    )
    assert parse(as_yaml(roadmap)) == roadmap
