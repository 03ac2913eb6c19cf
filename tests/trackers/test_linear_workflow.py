"""A workflow on the mock Linear, whose agent moves its own issue."""

import pytest

from support.linear import KEY, SLUG, MockLinear
from support.serving import serve, write_workflow
from support.team import OBEY, reached, release, until
from support.user import eventually


@pytest.fixture
def linear(user):
    user.agent_with_tools(OBEY)
    with MockLinear() as linear:
        user.env |= linear.env
        tracker = {"kind": "linear", "provider": {"endpoint": linear.url, "project_slug": SLUG}}
        tracker["active_states"] = ["Todo", "In Progress", "Merging", "Rework"]
        write_workflow(
            user,
            tracker=tracker,
            checks=["grep -q good a.txt"],
            agent={"max_turns": 3},
            limits={"attempts": 1},
        )
        yield linear


def move(linear, identifier, state):
    change = f'{{stateId: "{linear.states[state]["id"]}"}}'
    query = f'mutation {{ issueUpdate(id: "{identifier}", input: {change}) {{ success }} }}'
    return f"tool linear_graphql query='{query}'"


def said(linear, identifier, text):
    return eventually(lambda: [each for each in linear.comments(identifier) if text in each])


def test_only_work_that_passes_leaves_the_active_states_and_an_outage_stops_nothing(user, linear):
    start, hand_in = (move(linear, "ENG-1", state) for state in ("In Progress", "Human Review"))
    linear.add(
        "Good",
        description=f"env > b.txt; {start}; {hand_in}; {until(user, 'go')}; echo good > a.txt",
    )
    tries = "; ".join(move(linear, "ENG-2", state) for state in ("Merging", "Rework", "Done"))
    linear.add("Bad", description=f"echo bad > a.txt; {tries}")
    linear.add("Blocked", description=f"{until(user, 'on')}; echo good > a.txt")
    with serve(user) as serving:
        reached(user, "go")
        said(linear, "ENG-2", "needs work")
        reached(user, "on")
        assert [linear.state(name) for name in ("ENG-1", "ENG-2")] == ["In Progress", "Todo"]
        linear.move("ENG-2", "Backlog")
        serving.polls()
        linear.reply("ENG-2", "Not now.")
        serving.polls(3)
        linear.down = True
        eventually(lambda: "poll_failed" in serving.log)
        for name in ("go", "on"):
            release(user, name)
        task = serving.task("ENG-1", "resolved")
        serving.task("ENG-3", "resolved")
        blocker = {"type": "blocks", "issue": linear.issue("ENG-2")}
        linear.issue("ENG-3")["inverseRelations"] = [blocker]
        linear.down = False
        eventually(lambda: linear.state("ENG-1") == "Human Review")
        assert "Only a person" in user.said(serving.task("ENG-2"))
        serving.polls()
        assert serving.task("ENG-2", "needs_work")["attempts"] == 1
        assert "issue_identifier=ENG-3 task_id" not in serving.log.partition("poll_failed")[2]
    assert len(said(linear, "ENG-1", "is resolved")) == 1
    assert KEY not in user.file_in(task, "b.txt")
    assert KEY.encode() not in user.stored_bytes()


def test_an_issue_that_stays_active_while_its_agent_keeps_succeeding_comes_to_rest(user, linear):
    linear.add("Same", description="echo good > a.txt")
    linear.add("Restless", description="echo good $RANDOM$RANDOM > a.txt")
    start = move(linear, "ENG-3", "In Progress")
    linear.add("Overtaken", description=f"{until(user, 'go')}; {start}; echo bad > a.txt")

    def hold_a_poll_until_the_run_is_over(request):
        if "states" in request["variables"]:
            linear.after = None
            release(user, "go")
            serving.task("ENG-3", "needs_work")

    with serve(user) as serving:
        reached(user, "go")
        linear.after = hold_a_poll_until_the_run_is_over
        for name in ("ENG-1", "ENG-2"):
            said(linear, name, "is resolved")
        serving.polls()
        assert [serving.task(f"ENG-{number}")["attempts"] for number in (1, 2, 3)] == [2, 3, 1]
        assert serving.api("state")[1]["counts"] == {"running": 0, "retrying": 0}


def test_what_a_person_says_after_a_kill_is_not_lost(user, linear):
    work = f"{move(linear, 'ENG-1', 'Human Review')}; echo good > a.txt"
    again = "grep -o -m1 'Say hero[n]' <<<$prompt >> a.txt || tool ask_human question=Which?"
    linear.add("Good", description=f"if grep -q good a.txt; then {again}; else {work}; fi")

    def kill_at_the_hand_in_or_a_question(request):
        if linear.state("ENG-1") == "Human Review" or "It asks" in str(request):
            linear.after = None
            serving.kill()

    for state in ("Todo", "Rework"):
        linear.move("ENG-1", state)
        linear.after = kill_at_the_hand_in_or_a_question
        with serve(user) as serving:
            eventually(lambda serving=serving: serving.process.poll() is not None)
    linear.reply("ENG-1", "Say heron")
    with serve(user) as serving:
        eventually(lambda: len(said(linear, "ENG-1", "is resolved")) == 2)
        assert user.file_in(serving.task("ENG-1"), "a.txt").endswith("Say heron")
    assert len(said(linear, "ENG-1", "It asks")) == 1


def test_a_move_to_a_misspelt_state_is_made_once_the_file_is_corrected(user, linear):
    def hand_in_to(state):
        tracker = {"kind": "linear", "provider": {"endpoint": linear.url, "project_slug": SLUG}}
        write_workflow(user, tracker=tracker | {"review_state": state})

    hand_in_to("Humane Review")
    linear.add("Good", description="echo good > a.txt")
    with serve(user) as serving:
        said(linear, "ENG-1", "could not move this issue to Humane Review")
        hand_in_to("Human Review")
        eventually(lambda: linear.state("ENG-1") == "Human Review")
        task = serving.task("ENG-1")
    verdict, _ = linear.comments("ENG-1")
    assert f"`orchestrata approve {task['id']}`, or with `--pr`" in verdict
    assert task["attempts"] == 1


def test_one_issue_is_read_no_more_often_than_the_workflow_says(user, linear):
    tracker = {"kind": "linear", "provider": {"endpoint": linear.url, "project_slug": SLUG}}
    write_workflow(user, tracker=tracker, polling={"interval_ms": 30_000})
    linear.add("Slow", description="echo good > a.txt; sleep 1.2")
    user.run("serve", "WORKFLOW.md", "--issue", "ENG-1")
    assert sum("first" in request["variables"] for request in linear.requests) == 2


def test_a_hand_in_does_not_reopen_an_issue_that_has_just_been_closed(user, linear):
    hand_in = move(linear, "ENG-1", "Human Review")
    linear.add("Good", description=f"{hand_in}; {until(user, 'go')}; echo good > a.txt")

    def settle_during_a_poll(request):
        if "query Replies" in request["query"] and user.json("task", "list"):
            linear.before = None
            release(user, "go")
            eventually(lambda: user.json("task", "list")[0]["status"] == "resolved")

    def close_it_at_the_verdict(request):
        if "is resolved" in str(request):
            linear.after = None
            linear.move("ENG-1", "Done")

    linear.before, linear.after = settle_during_a_poll, close_it_at_the_verdict
    user.run("serve", "WORKFLOW.md", "--issue", "ENG-1")
    assert linear.state("ENG-1") == "Done"
    again = user.run("serve", "WORKFLOW.md", "--issue", "ENG-1", code=None)
    assert again.stderr.count("event=released") == 1


def test_one_issue_outlasts_an_outage(user, linear):
    linear.add("Good", description=f"{until(user, 'go')}; echo good > a.txt")
    serving = user.start("serve", "WORKFLOW.md", "--issue", "ENG-1")
    eventually(lambda: linear.requests)
    reached(user, "go")
    linear.down = True
    assert any("poll_failed" in line for line in serving.stderr)
    linear.down = False
    release(user, "go")
    serving.communicate(timeout=60)
    assert serving.returncode == 0 and said(linear, "ENG-1", "is resolved")
