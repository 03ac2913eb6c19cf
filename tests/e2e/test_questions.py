"""An agent asks, the task waits, and the answer is the result of that same call."""

import json
import time

import pytest

from orchestrata.kernel.running.asking import MAX_OPEN
from support.team import release, until
from support.user import eventually

ASK = "tool ask_human question='Which colour?' > a.txt"


def test_the_answer_is_the_result_of_the_call_and_waiting_spends_no_time_and_no_slot(user):
    user.configure(limits={"concurrency": 1})
    user.agent("echo other > b.txt", "other")
    user.agent_with_tools(ASK)
    task = user.intent("--timeout", "3s", code=5)
    asked = time.monotonic()
    assert (task["waiting_for"], task["reasons"]) == ("answer", ["It asks: Which colour?"])

    assert user.intent("--agent", "other")["status"] == "resolved"
    time.sleep(max(0, asked + 3.2 - time.monotonic()))
    task = user.json("respond", "Green", "--task", task["id"])

    assert (task["status"], task["attempts"]) == ("resolved", 1)
    assert user.file_in(task, "a.txt") == "Green"
    told = [e["kind"] for e in user.events(task) if e["kind"] in ("question", "waiting", "answer")]
    assert told == ["question", "waiting", "answer"]


def test_an_answered_task_waits_for_a_slot(user):
    user.configure(limits={"concurrency": 1})
    user.agent("echo started; sleep 600", "hog")
    user.agent_with_tools(ASK)
    task = user.intent(code=5)
    hog = user.intent("--agent", "hog", "--detach")
    user.wait_until_said(hog, "started")

    user.run("respond", "Green", "--task", task["id"], "--detach")
    eventually(lambda: user.json("task", "show", task["id"])["status"] == "queued")
    user.run("cancel", hog["id"])
    assert user.file_in(user.settle(task), "a.txt") == "Green"


@pytest.mark.parametrize("ending", ["patience", "stop", "crash"])
def test_a_question_outlasts_its_run_and_the_work_is_kept(user, ending):
    user.configure(limits={"wait": "1s" if ending == "patience" else "1h"})
    user.agent_with_tools(
        f'if [ "$ORCHESTRATA_ATTEMPT" = 1 ]; then echo half > b.txt; {ASK}; else cat > a.txt; fi'
    )
    task = user.intent(code=5)
    if ending == "stop":
        user.run("stop")
    elif ending == "crash":
        user.kill_daemon()
    eventually(lambda: user.json("task", "show")["commit"])
    task = user.settle(task, code=5)
    assert (task["waiting_for"], user.file_in(task, "b.txt")) == ("answer", "half")

    task = user.json("respond", "Green")
    assert "You asked: Which colour?\nThe answer: Green" in user.file_in(task, "a.txt")


def test_a_waiting_task_can_be_cancelled(user):
    user.agent_with_tools(f"echo half > b.txt; {ASK}")
    user.intent(code=5)
    task = user.json("cancel")
    assert (task["status"], user.file_in(task, "b.txt")) == ("cancelled", "half")


def test_the_clock_runs_again_once_each_caller_is_killed_or_stops_reading(user):
    first, second = (f"echo '{request(number)}' | $ORCHESTRATA_MCP" for number in (1, 2))
    user.agent(f"{first} & {second} | {{ {until(user, 'go')}; }} >&2; kill $!; sleep 600")
    task = user.intent("--timeout", "2s", "--detach")
    eventually(lambda: len(user.events(task, "question")) == 2)
    release(user, "go")
    eventually(lambda: user.json("task", "show")["status"] == "blocked")


def test_an_agent_that_keeps_asking_leaves_a_bounded_number_of_questions(user):
    user.commit({f"ask{n}": "\n".join(request(n * 12 + i) for i in range(12)) for n in (0, 1)})
    user.agent("for f in ask0 ask0 ask1; do $ORCHESTRATA_MCP < $f; done", limits={"wait": "1s"})
    user.intent("--read-only", "--detach", check=None)
    task = eventually(lambda: (t := user.json("task", "show"))["summary"] and user.settle(t, 5))
    assert task["reasons"] == [f"It asks: Q{number}" for number in range(MAX_OPEN)]
    assert task["summary"].count("was not asked") == 24 - MAX_OPEN


def request(number):
    params = {"name": "ask_human", "arguments": {"question": f"Q{number}"}}
    return json.dumps({"id": number, "method": "tools/call", "params": params})
