"""From a tracker's issue to a pull request, on mock trackers and a real bare repository."""

import re

import pytest

from support.browser import chromium, invitation, new_page
from support.github import REPO, TOKEN, MockGitHub
from support.linear import SLUG, MockLinear
from support.model import Say, ScriptedModel, Shell, Use
from support.serving import serve, write_workflow
from support.team import OBEY, reached, release, until
from support.user import eventually


@pytest.fixture
def github(user):
    with MockGitHub(user.folder) as github:
        github.adopt(user)
        yield github


def test_two_issues_go_to_two_real_harnesses_and_a_review_yields_a_second_commit(user, github):
    opening = Use("open_pull_request", {"title": "Mend a", "body": "It was wrong."})
    claude_steps = [
        Shell("echo claude > a.txt"),
        opening,
        Say("Done."),
        Shell("echo heron >> a.txt"),
    ]
    with (
        MockLinear() as linear,
        ScriptedModel(claude_steps) as claude,
        ScriptedModel([Shell("echo codex > b.txt")]) as codex,
    ):
        user.harness("claude", claude)
        user.harness("codex", codex)
        user.env |= linear.env | {"PATH": f"{user.env['PATH']}:/usr/bin:/bin"}
        provider = {"endpoint": linear.url, "project_slug": SLUG}
        write_workflow(
            user,
            "Resolve {{ issue.title }}",
            tracker={"kind": "linear", "provider": provider, "review_state": "Human Review"},
            hooks={"after_create": f"git clone -q --depth 1 file://{github.bare} ."},
            pull_requests=True,
        )
        for name in ("claude", "codex"):
            linear.add(f"One for {name}", labels=[f"agent:{name}"])
        with serve(user) as serving:
            eventually(lambda: {linear.state("ENG-1"), linear.state("ENG-2")} == {"Human Review"})
            numbers = {pull["title"]: pull["number"] for pull in github.pulls}
            assert set(numbers) == {"Mend a", "ENG-2: One for codex"}
            assert github.file(numbers["ENG-2: One for codex"], "b.txt") == "codex"

            github.review_comment(number := numbers["Mend a"], "Add a heron.")
            eventually(lambda: len(github.commits(number)) == 2)
            assert "Add a heron." in claude.requests[-1].text
            assert github.file(number, "a.txt") == "claude\nheron"

            totals = serving.api("state")[1]["codex_totals"]
            assert totals["output_tokens"] == claude.output_tokens + codex.output_tokens

            folder, task = serving.api("ENG-1")[1]["workspace"]["path"], serving.task("ENG-1")
            github.merge(number)
            eventually(lambda: serving.api("ENG-1")[0] == 404)
            assert user.json("task", "show", task["id"])["status"] == "landed"
    assert (linear.state("ENG-1"), len(github.pulls)) == ("Done", 2)
    assert not (user.folder / folder).exists()


def test_a_kill_after_each_write_doubles_nothing_and_only_orders_are_run(user, github):
    user.agent_with_tools(f"{OBEY}; env > b.txt")
    tracker = {"kind": "github", "provider": {"api_url": github.url, "repo": REPO}}
    write_workflow(user, tracker=tracker, pull_requests=True)
    github.add("A stranger's", description="touch theirs", by="eve")
    held = github.add("Held", description="touch .envrc")
    number = github.add("Ours", description="date +%N > a.txt")
    servings, kills = [], []

    def kill_at_a_write(method, path):
        if method != "GET" and "graphql" not in path and (method, path) not in kills:
            kills.append((method, path))
            servings[-1].kill()

    def serve_until(condition):
        while not (servings and servings[-1].process.poll() is None and condition()):
            if not servings or servings[-1].process.poll() is not None:
                servings.append(serve(user))
            eventually(lambda: condition() or servings[-1].process.poll() is not None)

    github.after = kill_at_a_write
    serve_until(lambda: github.comments(number) and github.comments(held))
    (pull,) = github.pulls
    github.review_comment(pull["number"], "Once more.")
    serve_until(lambda: len(github.comments(number)) == 2)
    with servings[-1] as serving:
        serving.polls()
        assert len(user.json("task", "list")) == 2
        assert len(kills) >= 4
        assert (len(github.pulls), len(github.commits(pull["number"]))) == (1, 2)
        assert [len(github.comments(each)) for each in (held, number, pull["number"])] == [1, 2, 1]
        assert ".envrc" in github.comments(held)[0]

        github.after = None
        user.configure(sandbox={"env": ["GITHUB_TOKEN"]})
        github.review_comment(pull["number"], "And again.")
        eventually(lambda: len(github.comments(number)) == 3)
        assert TOKEN not in github.file(pull["number"], "b.txt")
        user.configure(sandbox={"env": []})

        # It is merged while the agent is at work again.
        github.edit(number, body=f"{until(user, 'go')}; date +%N > a.txt")
        reached(user, "go")
        task = serving.task(f"GH-{number}")
        github.merge(pull["number"])
        release(user, "go")
        eventually(lambda: github.state(number) == "closed")
        assert user.json("task", "show", task["id"])["status"] == "landed"


def on_github(user, github, **settings):
    user.agent_with_tools(OBEY)
    tracker = {"kind": "github", "provider": {"api_url": github.url, "repo": REPO}}
    write_workflow(user, tracker=tracker, pull_requests=True, **settings)


def test_a_hold_that_was_accepted_does_not_keep_back_the_answer_to_a_review(user, github):
    user.env["PATH"] += ":/usr/bin:/bin"
    on_github(user, github, hooks={"after_create": f"git clone -q file://{github.bare} ."})
    number = github.add("Held", description="touch .envrc; date +%N > a.txt")
    with serve(user) as serving:
        eventually(lambda: github.comments(number))
        assert github.pulls == []
        task = serving.task(f"GH-{number}", "waiting")
        assert (
            f"take it with `orchestrata approve {task['id']} --pr`." in github.comments(number)[0]
        )
        refusal = user.error("approve", task["id"])
        assert "a clone that is deleted with its issue" in refusal
        user.git(*re.search(r"`git (pull .*?)`", refusal)[1].split())
        assert user.git("rev-parse", "HEAD") == task["commit"]
        assert f"approve {task['id']} --pr\n" in user.run("task", "show", task["id"]).stdout
        with chromium() as browser:
            page = new_page(browser)
            page.set_default_timeout(60_000)
            page.goto(invitation(user))
            page.get_by_role("button", name="Approve and push").click()
            question = page.get_by_role("dialog").filter(has_text="and open a pull request?")
            question.get_by_role("button", name="Approve and push").click()
            serving.task(f"GH-{number}", "resolved")
            eventually(lambda: github.pulls)
        (pull,) = github.pulls
        github.review_comment(pull["number"], "Once more.")
        eventually(lambda: len(github.commits(pull["number"])) == 2)

        idle = github.add("Idle", description="true")
        task = serving.task(f"GH-{idle}", "needs_work")
        assert "it needs work" in user.error("approve", task["id"], code=1)


def test_a_failed_run_for_a_review_is_retried_and_then_reported(user, github):
    agent = {"max_retry_backoff_ms": 200, "max_attempts_without_progress": 2}
    on_github(user, github, agent=agent)
    number = github.add("Ours", description="grep -q good a.txt && exit 1; echo good > a.txt")
    with serve(user) as serving:
        eventually(lambda: github.comments(number))
        github.review_comment(github.pulls[0]["number"], "Once more.")
        eventually(lambda: "too little progress" in github.comments(number)[-1])
        assert serving.task(f"GH-{number}")["attempts"] == 3
    assert sum("is resolved" in each for each in github.comments(number)) == 1


def test_a_push_that_keeps_failing_is_told_to_the_tracker_once(user):
    user.agent_with_tools(OBEY)
    with MockLinear() as linear:
        user.env |= linear.env
        provider = {"endpoint": linear.url, "project_slug": SLUG}
        write_workflow(user, tracker={"kind": "linear", "provider": provider}, pull_requests=True)
        linear.add("No remote", description="echo good > a.txt")
        with serve(user) as serving:
            eventually(lambda: "step_failed" in serving.log)
            serving.polls(4)
    assert "could not be pushed" in linear.comments("ENG-1")[0]
    assert sum("commentCreate" in request["query"] for request in linear.requests) == 1


def test_a_strangers_edit_waits_until_the_issue_is_labelled_again(user, github):
    on_github(user, github)
    number = github.add("Theirs", description="echo first > a.txt", by="eve")
    github.label(number, "orchestrata")
    with serve(user) as serving:
        eventually(lambda: github.comments(number))
        github.edit(number, by="eve", body="echo second > a.txt")
        serving.polls(3)
        assert serving.task(f"GH-{number}")["attempts"] == 1
        github.label(number, "orchestrata")
        eventually(lambda: github.file(github.pulls[0]["number"], "a.txt") == "second")
