"""A workflow on a folder of issues, through `orchestrata serve`."""

import random
import re
import shutil

import pytest
from msgspec.structs import replace

from orchestrata.domain.issues import Issue, TrackerSettings, Workflow
from orchestrata.trackers.service import rules
from orchestrata.trackers.service.slots import Slots
from support.serving import Serving, comments_on, file_issue, reply_to, serve, write_workflow
from support.team import reached, release, until
from support.user import contents, eventually

WORKFLOW = Workflow(
    path="", template="", tracker=TrackerSettings(kind="", folder=""), workspace_root=""
)
WORK = "echo done > a.txt"
# The description follows the heading.
AGENT = 'prompt=$(cat); eval "$(grep -m1 ^: <<<"$prompt")"'


@pytest.fixture
def user(user):
    user.agent_with_tools(AGENT)
    write_workflow(user)
    return user


def issue(name, **fields):
    return Issue(id=name, identifier=name, title=name, state="Todo", **fields)


def state_of(user, name):
    """In the midst of a move, the file is not there."""
    return contents([user.repo / f"issues/{name}.md"]).decode()


def test_issues_are_ranked_by_priority_then_age_then_name():
    ranked = [
        issue("z", priority=1, created_at="2026-02"),
        issue("y", priority=4, created_at="2026-01"),
        issue("x", priority=4),
        issue("w", priority=0, created_at="2025"),
        issue("a", priority=9, created_at="2026"),
        issue("b", created_at="2026"),
    ]
    assert sorted(random.Random(1).sample(ranked, 6), key=rules.rank) == ranked


def test_backoff_slots_and_labels_follow_the_specification():
    delays = [rules.retry_delay(failures, WORKFLOW) for failures in (1, 2, 3, 5, 6, 10**6)]
    assert delays == [10, 20, 40, 160, 300, 300]
    limited = replace(WORKFLOW, slots=3, slots_by_state={"todo": 1})
    assert not rules.has_slot(" TODO", ["Todo"], limited)
    assert rules.has_slot("Rework", ["Todo", "Rework"], limited)
    assert not rules.has_slot("Rework", ["Todo", "Rework", "Rework"], limited)
    for required, is_routable in (((" Bug",), True), (("bug", "x"), False), (("",), False)):
        workflow = replace(WORKFLOW, tracker=replace(WORKFLOW.tracker, required_labels=required))
        assert rules.is_routable(issue("a", labels=("bug",)), workflow) == is_routable
    assert not rules.is_routable(issue("a", dispatchable=False), WORKFLOW)


def test_work_that_has_begun_is_kept_the_next_free_slot():
    at_work, workflow = {"other": "Todo"}, replace(WORKFLOW, slots=1)
    slots = Slots(lambda: at_work)
    assert not slots.take(issue("begun"), workflow)
    slots.end_step("begun")
    at_work.clear()
    assert slots.spoken_for(workflow) == ["Todo"]
    assert slots.take(issue("begun"), workflow)
    slots.end_step("begun")
    assert slots.spoken_for(workflow) == []


def test_an_issue_is_proven_reported_sent_back_by_a_reply_and_closed_by_landing(user):
    file_issue(
        user, "one", f": ; {WORK}; grep -o -m1 'Say heron' <<<$prompt >> a.txt; echo $prompt"
    )
    with serve(user) as serving:
        task = serving.task("one", "resolved")
        eventually(lambda: "Human Review" in state_of(user, "one"))
        assert (task["title"], task["issue"]["identifier"]) == ("one: one", "one")
        assert "one attempt= " in task["summary"]
        assert f"{task['id']} is resolved, verified" in comments_on(user, "one")

        reply_to(user, "one", "Say heron")
        eventually(lambda: comments_on(user, "one").count("is resolved") == 2)
        assert "one attempt=1 " in serving.task("one")["summary"]
        user.run("approve")
        eventually(lambda: serving.api("one")[0] == 404)
    assert "Done" in state_of(user, "one")
    assert (user.repo / "a.txt").read_text() == "done\nSay heron\n"
    assert re.search(
        rf"event=dispatched issue_id=one issue_identifier=one task_id={task['id']}", serving.log
    )


def test_slots_order_blockers_labels_a_reload_and_the_api(user):
    write_workflow(user, agent={"max_concurrent_agents": 1})
    file_issue(user, "later", f": ; {WORK}; {until(user, 'later')}", priority=2)
    file_issue(user, "state", f": ; {WORK}; {until(user, 'first')}", priority=1)
    file_issue(user, "blocked", ": ; false", priority=1, blocked_by=["later"])
    file_issue(user, "lost", ": ; false", priority=3, labels=["agent:nobody"])
    with serve(user) as serving:
        reached(user, "first")
        serving.polls()
        status, state = serving.api("state")
        assert (status, state["counts"]) == (200, {"running": 1, "retrying": 0})
        (row,) = state["running"]
        assert (row["issue_identifier"], row["last_message"]) == ("state", "at-first")
        assert serving.api("issues/state")[1]["status"] == "running"
        assert serving.api("later")[1]["error"]["code"] == "issue_not_found"
        assert [serving.api(*call)[0] for call in (("refresh",), ("state", "POST"))] == [405, 405]
        refused = ({"Authorization": "Bearer no"}, {"Origin": "http://a.test"}, {"Host": "a.test"})
        assert [serving.api("state", **headers)[0] for headers in refused] == [401, 403, 403]

        user.write({"issues/state.md": "---\n[a typo\n---\n"})
        user.write({"WORKFLOW.md": "---\n[broken\n---\n"})
        eventually(lambda: "last good version" in serving.log)
        write_workflow(user, agent={"max_concurrent_agents": 3})
        user.run("trust", "--yes")
        reached(user, "later")
        eventually(lambda: "names no agent" in comments_on(user, "lost"))
        serving.polls()
        assert comments_on(user, "lost").count("names no agent") == 1
        assert len(user.json("task", "list")) == 2
        assert "state.md" in serving.api("issues/state")[1]["last_error"]


def test_a_question_is_a_comment_and_a_reply_answers_it(user):
    file_issue(user, "one", f": ; {until(user, 'go')}; tool ask_human question=Colour? > a.txt")
    with serve(user) as serving:
        reached(user, "go")
        reply_to(user, "one", "An aside")
        serving.polls()
        release(user, "go")
        eventually(lambda: "It asks: Colour?" in comments_on(user, "one"))
        serving.polls()
        reply_to(user, "one", "Green")
        eventually(lambda: any(run["commit"] for run in user.json("run", "list")))
        assert user.file_in(user.json("run", "list")[0], "a.txt") == "Green"


def test_an_inactive_issue_stops_and_goes_on_and_a_closed_one_keeps_its_work(user):
    text = ": ; echo $ORCHESTRATA_ATTEMPT >> b.txt; echo at-$ORCHESTRATA_ATTEMPT; sleep 600"
    file_issue(user, "one", text)
    with serve(user) as serving:
        reached(user, "1")
        file_issue(user, "one", text, state="Backlog")
        task = serving.task("one", "cancelled")
        assert (task["reasons"], user.workspace(task).exists()) == (
            ["Its issue was moved to Backlog."],
            True,
        )
        file_issue(user, "one", text, state="Todo")
        reached(user, "2")
        serving.kill()
    with serve(user, sink="/dev/full") as serving:
        reached(user, "3")
        serving.kill()
    file_issue(user, "one", text, state="Done")
    assert user.json("task", "show")["waiting_for"] == "tracker"
    with serve(user) as serving:
        eventually(lambda: not user.workspace(task).exists())
        task, queued = user.json("task", "show"), user.events(task, "queued")
    assert (task["status"], task["attempts"], len(queued)) == ("rejected", 3, 3)
    user.git("gc", "-q", "--prune=now")
    assert user.file_in(task, "b.txt") == "two\n1\n2\n3"
    assert user.git("rev-list", "--count", "HEAD") == "1"


def test_failures_and_stalls_are_retried_with_backoff_until_they_make_no_progress(user):
    write_workflow(user, default_agent="shell")
    file_issue(user, "waits", ": ; exit 1")
    with serve(user) as serving:
        # With the usual backoff, it spends nearly all of its time in this list.
        (row,) = eventually(lambda: serving.api("state")[1]["retrying"])
        assert (row["attempt"], bool(row["due_at"] and row["error"])) == (1, True)

        agent = {"max_retry_backoff_ms": 100, "max_attempts_without_progress": 2}
        write_workflow(user, agent=agent, codex={"stall_timeout_ms": 500}, default_agent="shell")
        serving.polls()
        file_issue(user, "fails", ": ; exit 1")
        file_issue(user, "stalls", ": ; sleep 600")
        for name in ("fails", "stalls"):
            eventually(lambda name=name: "too little progress" in comments_on(user, name))
        serving.polls()
        assert [serving.task(name)["attempts"] for name in ("fails", "stalls")] == [2, 2]
        assert serving.log.count("retry_in=0.1") >= 2
    assert "silent for too long" in comments_on(user, "stalls")


def test_one_issue_runs_once_and_serve_exits_with_its_code(user):
    file_issue(user, "good", f": ; {WORK}; tool memory_upsert key=k value=v tags:='[\"other\"]'")
    file_issue(user, "bad", ": ; true")
    file_issue(user, "closed", ": ; true", state="Done")
    assert "missing_workflow_file" in user.error("serve", "absent.md")
    for _ in range(2):
        task = user.json("serve", "WORKFLOW.md", "--issue", "good")
    assert (task["status"], task["attempts"]) == ("resolved", 1)
    assert comments_on(user, "good").count("is resolved") == 1
    assert user.json("memory", "get", "k")["tags"] == ["project"]
    assert user.json("serve", "--issue", "bad", code=3)["reasons"] == ["Nothing was changed."]
    assert "no issue" in user.error("serve", "--issue", "absent")
    file_issue(user, "later", "", blocked_by=["closed", "bad"])
    assert "It is blocked by bad." in user.error("serve", "--issue", "later")
    assert "It is Done" in user.error("serve", "--issue", "closed")

    write_workflow(user, "{{ issue.nothing }}")
    file_issue(user, "new", "")
    assert "template_render_error" in user.error("serve", "WORKFLOW.md", "--issue", "new", code=1)
    write_workflow(user)
    with serve(user) as serving:
        serving.task("new")
    write_workflow(user, tracker={"provider": {"path": "others"}})
    assert "still has open issues in folder issues" in user.error("serve", "WORKFLOW.md")


def test_what_a_failed_hook_printed_on_the_host_is_not_posted(user):
    (user.bin / "bash").symlink_to(shutil.which("bash"))
    file_issue(user, "one", "")
    write_workflow(user, hooks={"after_create": "echo build.corp.example; exit 7"})
    assert "build.corp.example" in user.error("serve", "WORKFLOW.md", "--issue", "one", code=1)
    assert "exit status 7. Its output is in the log" in comments_on(user, "one")
    assert "build.corp.example" not in comments_on(user, "one")


def test_a_workflow_that_is_neither_named_nor_trusted_drives_nothing(user):
    file_issue(user, "one", f": ; {WORK}")
    write_workflow(user, hooks={"after_create": f"touch {user.folder}/ran"})
    with Serving(user) as serving:
        assert "workflow" not in serving.facts
        assert "not trusted" in serving.log
        assert user.json("task", "list") == []
