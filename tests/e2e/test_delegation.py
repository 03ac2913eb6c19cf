"""One agent hands work to another, which has no more power than it."""

import json
import uuid

import pytest

from support.model import ScriptedModel, Shell
from support.policies import own_policy
from support.user import eventually, processes_with

HAND_OVER = "tool delegate agent=child task='Write it'"


def team(user, parent, child, **settings):
    user.agent_with_tools(child, "child", **settings)
    user.agent_with_tools(parent, "parent")


def until(user, name):
    return f"until [ -e {user.bin}/{name} ]; do sleep 0.02; done"


def output(user, task, name="out"):
    return json.loads(user.file_in(task, name))


def children(user):
    return [task for task in reversed(user.json("task", "list")) if task["parent_id"]]


def test_a_child_starts_from_its_parents_files_and_its_judged_work_lands_there(user):
    user.configure(limits={"concurrency": 1})
    claims = {
        "confidence": 0.8,
        "obstacles": ["It was dark"],
        "evidence": ["file:new/c.txt", "memory:note", "command:note", "file:invented"],
    }
    team(
        user,
        f"echo mine > a.txt; {HAND_OVER} > ~/out; cat new/c.txt > seen; ls b.txt; mv ~/out .",
        "cat > ~/prompt; grep -q secret-plan ~/prompt && exit 1; mkdir new; cp a.txt new/c.txt;"
        "rm b.txt; tool memory_upsert key=note value=Noted; seq 5000;"
        f"echo '{json.dumps(claims)}'",
        role="coder",
        limits={"tokens": 1000},
    )
    task = user.intent(text="The secret-plan", check="grep -q mine a.txt")

    assert (task["status"], task["verified"]) == ("resolved", True)
    assert task["artifacts"] == ["a.txt", "b.txt", "new/c.txt", "out", "seen"]
    assert user.file_in(task, "seen") == "mine"
    got, (child,) = output(user, task), children(user)
    assert (got["id"], got["status"], got["verified"]) == (child["id"], "landed", True)
    assert (got["artifacts"], got["confidence"]) == (["b.txt", "new/c.txt"], 0.8)
    assert (got["obstacles"], got["needs_review"]) == (["It was dark"], False)
    assert got["summary"].endswith("5000")
    assert len(got["summary"]) <= 2000 * 4
    assert [bool(each["found"]) for each in got["evidence"]] == [True, True, True, True, False]
    check = next(e for e in user.events(child) if e["seq"] == got["evidence"][0]["seq"])
    assert check["kind"] == "check"
    spec = child["spec"]
    assert (spec["role"], spec["tokens"], spec["depth"]) == ("coder", 1000, 2)

    assert "child of" in user.error("approve", child["id"], code=1)
    user.run("approve")
    assert user.git("rev-list", "--count", "HEAD") == "2"
    assert user.git("branch", "--format=%(refname:short)") == "main"


def test_a_child_may_leave_a_check_failing_but_not_break_one_or_fail_its_own(user):
    team(
        user,
        "tool delegate agent=child task=harmless > ~/1;"
        "tool delegate agent=child task=breaking > ~/2;"
        "tool delegate agent=child task=harmless checks:='[\"false\"]' > ~/3; touch done; mv ~/? .",
        "if grep -q breaking; then rm a.txt; else echo more >> b.txt; fi",
    )
    task = user.intent("--check", "test -e done", "--attempts", "1", check="test -e a.txt")
    first, second, third = (output(user, task, name) for name in "123")
    assert [each["status"] for each in (first, second, third)] == ["landed", *["needs_work"] * 2]
    assert second["reasons"] == ["The check `test -e a.txt` failed with exit code 1."]
    assert third["reasons"] == ["The check `false` failed with exit code 1."]
    assert (task["status"], user.file_in(task, "b.txt")) == ("resolved", "two\nmore")
    assert user.file_in(children(user)[2], "b.txt") == "two\nmore\nmore"


def test_parallel_children_that_conflict_are_sent_back_to_mend_it(user):
    gate = f"{user.bin}/go"
    team(
        user,
        "for n in x y; do tool delegate agent=child task=$n > ~/$n & done; wait; mv ~/? .",
        'if grep -q "<<<" a.txt; then grep "^[xy]" a.txt | sort -o a.txt; exit; fi;'
        f"read -r name; echo $name > a.txt; until [ -e {gate} ]; do sleep 0.02; done",
    )
    task = user.intent("--detach")
    eventually(lambda: len(children(user)) == 2)
    (user.bin / "go").touch()
    task = user.settle(task)
    assert user.file_in(task, "a.txt") == "x\ny"
    assert sorted(child["attempts"] for child in children(user)) == [1, 2]


def test_a_child_has_no_path_tool_or_file_that_its_parent_lacks(user):
    (user.home / "private").write_text("#!/bin/sh\necho the-contents\n")
    (user.home / "private").chmod(0o755)
    user.agent_with_tools(
        f"cat {user.home}/private; tool memory_upsert key=k value=v; echo x > b.txt", "child"
    )
    user.agent_with_tools(
        f"{HAND_OVER} allow:='[\"b.txt\"]' checks:='[\"{user.home}/private || true\"]' > a.txt;"
        f'{HAND_OVER} tools:=\'["shell", "edit", "memory_get"]\' >> a.txt;'
        f"{HAND_OVER} allow:='[\"**\"]' >> a.txt; true",
        "parent",
        tools=["shell", "edit", "delegate"],
    )
    task = user.intent("--allow", "a.txt", "--attempts", "1")
    _, widened, outside = user.file_in(task, "a.txt").splitlines()
    assert "was refused" in widened
    assert json.loads(outside)["reasons"] == ["Changed outside the allowlist: b.txt."]
    assert task["artifacts"] == ["a.txt"]
    assert b"the-contents" not in user.stored_bytes()
    assert children(user)[-1]["spec"]["tools"] == ["shell", "edit", "delegate"]
    assert "k" not in [entry["key"] for entry in user.json("memory", "list")]


def test_depth_and_the_number_of_children_are_bounded(user):
    user.configure(limits={"concurrency": 1})
    user.agent("echo Yes", "leaf")
    user.agent_with_tools("tool delegate agent=deep task=Again; true", "deep")
    user.agent_with_tools(
        "tool delegate agent=nobody task=Hi; tool delegate agent=deep task=Down;"
        "for n in 2 3 4 5 6; do tool delegate agent=leaf task=Hi & done; wait"
    )
    task = user.intent("--read-only", check=None)
    assert "There is no agent named `nobody`" in task["summary"]
    assert "may go 3 agents deep" in task["summary"]
    assert task["summary"].count("may have 5 children") == 1
    assert sorted(child["spec"]["depth"] for child in children(user)) == [2, 2, 2, 2, 2, 3]
    assert all(child["read_only"] for child in children(user))


def test_a_child_spends_its_parents_budget(user):
    with ScriptedModel([Shell("true")] * 50) as model:
        user.harness("claude", model)
        user.agent_with_tools("tool delegate agent=claude task=Spend > out")
        task = user.intent("--max-tokens", "100")
    (child,) = children(user)
    assert len(model.requests) == 1
    assert task["usage"] == child["usage"]
    assert task["usage"]["input_tokens"] == model.input_tokens
    assert "limit is 100" in output(user, task)["reasons"][0]


@pytest.mark.parametrize("ending", ["cancel", "stop", "crash"])
def test_a_child_ends_with_its_parents_run_and_its_work_is_kept(user, ending):
    marker = uuid.uuid4().hex
    team(
        user,
        f'if [ "$ORCHESTRATA_ATTEMPT" = 1 ]; then {HAND_OVER}; fi; echo again > a.txt',
        f"echo half > b.txt; sh -c 'sleep 600; :' {marker[:9]}''{marker[9:]}",
    )
    task = user.intent("--detach")
    eventually(lambda: processes_with(marker))
    if ending == "crash":
        user.kill_daemon()
    else:
        assert children(user)[0]["id"] not in user.run(ending).stdout
    user.settle(task, code=130 if ending == "cancel" else 0)
    (child,) = children(user)
    assert (child["status"], user.file_in(child, "b.txt")) == ("cancelled", "half")
    assert processes_with(marker) == []


def test_a_childs_question_and_its_wish_for_a_review_reach_the_user(user):
    user.configure(limits={"concurrency": 1})
    team(
        user,
        HAND_OVER,
        "tool ask_human question='Which colour?' > a.txt; echo '{\"needs_review\": true}'",
    )
    task = user.intent(code=5)
    (child,) = children(user)
    assert task["reasons"] == [f"From its child {child['id']}: It asks: Which colour?"]
    task = user.json("respond", "Green", code=5)
    assert (task["waiting_for"], user.file_in(task, "a.txt")) == ("review", "Green")
    assert child["id"] in task["reasons"][0]


def test_what_a_child_is_shown_follows_its_context_mode(user):
    team(
        user,
        "echo parent-said; for mode in shared fork shared; do "
        "tool delegate agent=child task=Look context=$mode read_only:=true > ~/$mode; done;"
        "mv ~/shared ~/fork .",
        "grep -o 'the-plan\\|parent-said\\|child: child-said' | sort -u | xargs; echo child-said;"
        "tool memory_upsert key=note value=Noted",
    )
    task = user.intent(text="Follow the-plan")
    assert "parent-said the-plan" in output(user, task, "fork")["summary"]
    assert "context" not in output(user, task, "fork")
    shared = output(user, task, "shared")
    assert shared["summary"].startswith("child: child-said parent-said the-plan")
    assert "child called memory_upsert" in shared["context"]
    scopes = {e["scope"] for e in user.json("memory", "list") if e["key"] == "note"}
    assert scopes == {task["id"], children(user)[1]["id"]}


def test_a_file_that_the_parent_changes_during_the_merge_is_not_overwritten(user):
    marker = uuid.uuid4().hex
    team(
        user,
        f"{HAND_OVER} > ~/out & {until(user, 'started')}; echo moved > b.txt; echo parent-moved;"
        f"{until(user, 'merging')}; echo mine > a.txt; echo parent-wrote; wait; mv ~/out .",
        f"echo theirs > a.txt; touch new; {until(user, 'moved')}",
    )
    waiting = f"sh -c '{until(user, 'wrote')}' {marker[:9]}''{marker[9:]}"
    task = user.intent("--detach", check=f"if grep moved b.txt; then {waiting}; fi")
    for name, condition in {
        "started": lambda: children(user),
        "moved": lambda: "parent-moved" in user.said(task),
        "merging": lambda: processes_with(marker),
        "wrote": lambda: "parent-wrote" in user.said(task),
    }.items():
        eventually(condition)
        (user.bin / name).touch()
    task = user.settle(task)
    assert (task["artifacts"], user.file_in(task, "a.txt")) == (["a.txt", "b.txt", "out"], "mine")
    assert "a.txt" in output(user, task)["reasons"][0]
    assert user.file_in(children(user)[0], "a.txt") == "theirs"


def test_what_would_wait_for_a_person_in_a_child_waits_in_its_parent(user):
    user.through_a_child("echo true > .envrc")
    task = user.intent(code=5)
    assert task["waiting_for"] == "review"
    assert any(".envrc" in reason for reason in task["reasons"])


def test_a_wish_for_a_review_holds_though_the_parent_ends_as_the_change_lands(user):
    team(
        user,
        f"{HAND_OVER} & until [ -e new ]; do :; done",
        "echo x > new; echo '{\"needs_review\": true}'",
    )
    assert user.intent(code=5)["waiting_for"] == "review"
    assert children(user)[0]["status"] == "landed"


def test_a_child_is_told_only_of_its_own_tools_and_no_term_is_dropped_unsaid(user):
    user.configure(limits={"depth": 2})
    team(
        user,
        f"{HAND_OVER} tools:='[\"Bash\"]'; {HAND_OVER} read_only:=true checks:='[\"false\"]';"
        f'{HAND_OVER} tools:=\'["shell", "edit", "memory_get", "delegate"]\'',
        "cat > prompt",
    )
    task = user.intent()
    assert "no tool `Bash`. Choose from shell, edit" in task["summary"]
    assert "`checks` would not be run" in task["summary"]
    prompt = user.file_in(task, "prompt")
    assert "Reach it with memory_get, of" in prompt and "`delegate`" not in prompt


def test_a_child_whose_check_passes_only_on_the_merge_needs_no_review(user):
    parent = f"{HAND_OVER} & {until(user, 'started')}; touch done; echo parent-moved; wait"
    team(user, parent, f"touch new; {until(user, 'moved')}")
    task = user.intent("--detach", check="test -e done")
    eventually(lambda: children(user))
    (user.bin / "started").touch()
    user.wait_until_said(task, "parent-moved")
    (user.bin / "moved").touch()
    assert user.settle(task)["artifacts"] == ["done", "new"]


def test_a_parent_goes_on_after_its_child_is_cancelled_and_a_check_is_its_own_command(user):
    pushing = f"{HAND_OVER} checks:='[\"git push\"]' > refused"
    team(user, f"{HAND_OVER} > out; {pushing}; true", "tool ask_human question=Which")
    task = user.intent(code=5)
    own_policy(
        user,
        """@layer("tool") forbid (principal == Agent::"parent", action == Action::"shell", resource)
        when { context.command like "git push*" };""",
    )
    user.run("cancel", children(user)[0]["id"])
    task = user.settle(task)
    assert output(user, task)["reasons"] == ["The user cancelled it."]
    assert "`shell` was refused" in user.file_in(task, "refused")


def test_a_free_only_agent_cannot_delegate_to_a_paid_one(user):
    nowhere = {"api": "openai", "base_url": "http://provider.invalid/v1"}
    user.configure(providers={"gratis": nowhere | {"free": True}, "paid": nowhere})
    user.configure(roles={"thrifty": {"model": "gratis/small", "free_only": True}})
    user.agent("echo x > b.txt", "dear", provider="paid")
    user.agent_with_tools("tool delegate agent=dear task=Work > a.txt 2>&1; true", role="thrifty")

    task = user.intent()

    assert task["artifacts"] == ["a.txt"]
    assert "free-only" in user.file_in(task, "a.txt")
