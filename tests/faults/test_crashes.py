"""What a crash costs, and who is blamed for it."""

import contextlib
import itertools
import sqlite3

import pytest

from orchestrata.client import DaemonLost
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Task
from orchestrata.kernel.delivery import push_retries
from support.caller import CALL, provide
from support.model import Hang, Say, ScriptedModel
from support.team import release, until
from support.user import eventually, processes_with


def test_a_task_whose_check_kills_the_daemon_is_blocked_and_its_neighbour_is_not(trial):
    user = trial.user
    user.agent(f"echo x > new.txt; grep -q Wait && {{ {until(user, 'go')}; }}; true")
    trial.faults = [{"how": "crash", "at": "commit .*check"}] * 5
    neighbour = trial.call("task.create", text="Wait", checks=[])
    culprit = trial.call("task.create", text="Kill", checks=["true"])
    with contextlib.suppress(DaemonLost):
        trial.call("events.watch", task=culprit["id"])

    def blocked(trial):
        if len(trial.struck) >= 3:
            release(user, "go")
        task = trial.call("task.get", task=culprit["id"])
        return task["status"] == "blocked" and task

    culprit = trial.pursue(blocked)
    assert "died 5 times" in culprit["reasons"][0]
    assert (culprit["attempts"], user.file_in(culprit, "new.txt")) == (1, "x")
    assert trial.call("events.watch", task=neighbour["id"])["waiting_for"] == "review"
    trial.call("task.resume", task=culprit["id"])
    assert trial.call("events.watch", task=culprit["id"])["status"] == "resolved"


def test_a_call_in_flight_at_a_crash_is_charged_once_to_the_child_and_its_parent(trial):
    with ScriptedModel(itertools.chain([Say("One."), Hang()])) as model:
        provide(trial.user, own=model)
        trial.user.agent(f"{CALL}; call; call", "child", provider="own")
        trial.user.agent_with_tools("[ -e x ] || { touch x; tool delegate agent=child task=Go; }")
        trial.call("task.create", text="Go", checks=["true"])
        eventually(lambda: model.hanging and trial.query("SELECT 1 FROM underway"))
        trial.kill()
        trial.settled()
        trial.kill()
        parent, child = trial.tasks()

    answered, lost = trial.events(child, "usage")
    assert (answered["estimated"], lost["estimated"]) == (False, True)
    assert lost["charged_usd"] > 0
    assert parent["usage"] == child["usage"]
    assert child["usage"]["usd"] == pytest.approx(answered["charged_usd"] + lost["charged_usd"])


def test_a_cancel_among_eight_chatty_runs_a_long_reader_and_a_held_lock(trial):
    user = trial.user
    user.configure(limits={"concurrency": 8})
    wait = f"echo ready; until [ -e {user.bin}/$lines ]; do sleep 0.05; done"
    user.agent(f"read -r mark lines; {wait}; seq $lines; exec -a $mark sleep 600")
    marks, counts = [f"{user.folder}/chatty-{number}" for number in range(8)], [300, *[700] * 7]
    texts = (f"{mark} {count}" for mark, count in zip(marks, counts, strict=True))
    tasks = [trial.call("task.create", text=text, checks=[]) for text in texts]
    eventually(lambda: all(trial.events(task, "stage_progress") for task in tasks))
    reader, writer = (sqlite3.connect(user.state / "ledger.sqlite") for _ in range(2))
    reader.execute("BEGIN").execute("SELECT count(*) FROM events")
    writer.execute("BEGIN IMMEDIATE")
    release(user, "300")
    eventually(lambda: processes_with(marks[0]) and trial.tasks())
    release(user, "700")
    eventually(lambda: all(map(processes_with, marks)))

    cancel = user.start("cancel", tasks[0]["id"])
    eventually(lambda: not processes_with(marks[0]))
    writer.close()

    assert "cancelled" in cancel.communicate()[0]
    assert all(map(processes_with, marks[1:]))
    eventually(lambda: all(len(trial.events(t, "stage_progress")) > 700 for t in tasks[1:]))
    reader.close()
    for task, count in zip(tasks, counts, strict=True):
        said = [each["text"] for each in trial.events(task, "stage_progress")]
        assert said == ["ready", *map(str, range(1, count + 1))]


def test_a_failing_push_is_tried_ever_less_often_and_then_only_by_a_person(monkeypatch):
    names = ("id", "title", "branch", "agent", "driver", "base", "target", "session_id", "project")
    task = Task(**dict.fromkeys((*names, "project_root", "checkout", "created", "updated"), "x"))
    record, tried = push_retries.PushRetries(), []

    def push(at, *, by_person=False):
        monkeypatch.setattr(push_retries.time, "monotonic", lambda: at)
        with pytest.raises(OrchestrataError) as raised, record.trying(task, by_person=by_person):
            raise OrchestrataError(tried.append(at) or "Refused.")
        return str(raised.value)

    *_, last = (push(minute * 60) for minute in range(24 * 60))
    assert len(tried) == push_retries.MAX_TRIES
    assert 3 * 3600 < tried[-1] < 5 * 3600
    assert "approve x --pr" in last
    assert push(10**6, by_person=True) == "Refused."
    assert tried[-1] == 10**6
