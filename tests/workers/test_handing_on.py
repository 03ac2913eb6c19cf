"""A task that one worker cannot run goes to another, and no worker keeps things for ever."""

import contextlib
import os
import sqlite3

from support.caller import CALL, provide
from support.model import Fail, ScriptedModel
from support.user import eventually


def refuse(worker, label):
    (worker.state / "policy").mkdir()
    (worker.state / "policy/own.pl").write_text(
        f"deny_execute(_, T, 'Not here.') :- label(T, {label})."
    )


def rows_of(worker, task, table):
    query = f"SELECT count(*) FROM {table} WHERE {'id' if table == 'tasks' else 'task_id'} = ?"
    file = worker.state / "workers" / worker.name / "ledger.sqlite"
    with contextlib.closing(sqlite3.connect(file)) as ledger:
        return ledger.execute(query, (task["id"],)).fetchone()[0]


def test_a_refused_or_spent_task_goes_to_whichever_worker_can_take_it(user, machine):
    first, busy, late = workers = [machine(name) for name in ("first", "busy", "late")]
    for each in (busy, late):
        each.agent("echo working; sleep 600", "hog")
        each.agent(f"echo {each.name} >> a.txt")
    refuse(first, "secret")
    refuse(late, "odd")
    late.configure(storage={"keep": "0.1s"})
    (unused := late.state / "workers/late/projects/0123/unused").mkdir(parents=True)
    os.utime(unused, (0, 0))
    hogs = {each.name: {"kind": "fleet", "target": each.name, "agent": "hog"} for each in workers}
    user.configure(agents=hogs)

    def occupy(worker):
        hog = user.intent("--agent", worker.name, "--detach")
        user.wait_until_said(hog, "working")
        return hog

    with ScriptedModel([Fail(429, "The limit is reached.", retry_after=3600)]) as model:
        first.agent(f"{CALL}; echo first >> a.txt; call", provider="own")
        provide(first, own=model)
        first.work("--slots", "1", wait=False)
        busy.work("--slots", "1")
        first.ready()
        occupy(busy)

        refused = user.intent("--label", "secret", "--detach")
        user.wait_until_said(refused, "a free slot on the worker busy")
        late.work("--slots", "1")
        refused = user.settle(refused)
        assert (refused["driver"], refused["attempts"]) == ("fleet:late", 1)

        busy.end()
        hog = occupy(late)
        spent = user.intent("--attempts", "1", "--detach")
        user.wait_until_said(spent, "a free slot on the worker late")
        odd = user.intent("--label", "odd", "--detach")
        user.wait_until_said(odd, "a free slot on the worker late")
        user.run("cancel", hog["id"], code=None)
        assert user.file_in(user.settle(spent), "a.txt") == "one\nfirst\nlate"
        # One refuses it, but the other's quota will come back.
        eventually(lambda: "goes on by itself" in str(user.events(odd, "queued")))

    [store] = late.state.glob("workers/late/projects/*/*")
    assert store != unused
    eventually(lambda: refused["id"] not in user.git("-C", store, "for-each-ref"))
    assert not (late.state / "workers/late/workspaces" / refused["id"]).exists()
    eventually(lambda: not any(rows_of(late, refused, each) for each in ("tasks", "runs")))
    assert rows_of(late, refused, "audit") and rows_of(first, spent, "runs")
    [store] = first.state.glob("workers/first/projects/*/*")
    assert spent["id"] in user.git("-C", store, "for-each-ref")


def test_a_task_waits_for_a_quota_once_the_last_willing_worker_has_died(user, machine):
    spent, busy, strict = (machine(name) for name in ("spent", "busy", "strict"))
    for each in (busy, strict):
        each.agent("echo working; sleep 600")
    refuse(strict, "odd")
    user.configure(agents={"hog": {"kind": "fleet", "target": "busy"}})
    busy.work("--slots", "1")
    user.wait_until_said(user.intent("--agent", "hog", "--detach"), "working")

    with ScriptedModel([Fail(429, "The limit is reached.", retry_after=3600)]) as model:
        spent.agent(f"{CALL}; call", provider="own")
        provide(spent, own=model)
        spent.work()
        task = user.intent("--label", "odd", "--detach")
        user.wait_until_said(task, "a free slot on the worker busy")
        strict.work().logs("refused")
        busy.end()
        eventually(lambda: "goes on by itself" in str(user.events(task, "queued")))

    reason = user.events(task, "queued")[-1]["payload"]["reasons"][0]
    assert reason.startswith("On the worker spent:")
