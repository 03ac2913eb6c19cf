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
    linear.add("Bad", description=f"echo bad > a.txt; {move(linear, 'ENG-2', 'Done')}")
    with serve(user) as serving:
        reached(user, "go")
        said(linear, "ENG-2", "needs work")
        assert [linear.state(name) for name in ("ENG-1", "ENG-2")] == ["In Progress", "Todo"]
        linear.down = True
        eventually(lambda: "poll_failed" in serving.log)
        release(user, "go")
        task = serving.task("ENG-1", "resolved")
        linear.down = False
        eventually(lambda: linear.state("ENG-1") == "Human Review")
    assert len(said(linear, "ENG-1", "is resolved")) == 1
    assert KEY not in user.file_in(task, "b.txt")
    assert KEY.encode() not in user.stored_bytes()


def test_an_issue_that_stays_active_while_its_agent_keeps_succeeding_comes_to_rest(user, linear):
    linear.add("Same", description="echo good > a.txt")
    linear.add("Restless", description="echo good $RANDOM$RANDOM > a.txt")
    with serve(user) as serving:
        for name in ("ENG-1", "ENG-2"):
            said(linear, name, "is resolved")
        serving.polls()
        assert [serving.task(name)["attempts"] for name in ("ENG-1", "ENG-2")] == [2, 3]
        assert serving.api("state")[1]["counts"] == {"running": 0, "retrying": 0}
