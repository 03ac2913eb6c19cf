"""Seeded walks through commands, crashes and the user's own commits, beside a model of them."""

import os
import random

import pytest
from faults.trial import CLOSED, Trial

from orchestrata.domain.errors import OrchestrataError
from support.user import User, eventually

# It obeys the latest order in its prompt, or the one that it is given as an answer.
AGENT = """
order=$(grep -o 'do-[0-9]*-[a-z]*' | sort | tail -1)
name=work-$(date +%s%N); touch $name
while :; do
    echo "$name ${order##*-}"
    case ${order##*-} in
        pass) rm -f bad; exit ;;
        fail) touch bad; exit ;;
        exit) exit 1 ;;
        hang) sleep 600 ;;
        ask) order=$(tool ask_human question=Next? | grep -o 'do-[0-9]*-[a-z]*') ;;
    esac
done"""
LEADS_TO = {
    "pass": "resolved",
    "fail": "needs_work",
    "exit": "blocked",
    "hang": "running",
    "ask": "waiting",
}
STOPPED = ("needs_work", "blocked", "cancelled")
APPLIES = {
    "approve": ("resolved",),
    "cancel": ("running", "waiting"),
    "resume": STOPPED,
    "respond": ("resolved", "waiting", *STOPPED),
    "reject": ("running", "waiting", "resolved", *STOPPED),
}
ENDS = {"approve": "landed", "cancel": "cancelled", "reject": "rejected"}
ORDERS = ("pass", "pass", *LEADS_TO)


class Life:
    def __init__(self, saboteur, folder):
        self.user = User(folder)
        self.user.commit({"a.txt": "one\n"})
        self.user.configure(limits={"attempts": 1, "concurrency": 20})
        self.user.agent_with_tools(AGENT)
        self.trial, self.passed = Trial(saboteur, self.user), set()
        self.statuses, self.orders, self.crashes = {}, {}, 0
        self.given = self.own_commits = 0

    def order(self, order):
        self.given += 1
        return f"do-{self.given:04}-{order}"

    def said(self, task_id):
        lines = (each["text"] for each in self.trial.events({"id": task_id}, "stage_progress"))
        return [line.split()[0] for line in lines if line.startswith("work-")]

    def obeys(self, task_id, order, said_before):
        self.orders[task_id], self.statuses[task_id] = order, LEADS_TO[order]
        eventually(lambda: len(self.said(task_id)) > said_before)
        if order != "hang":
            self.trial.call("events.watch", task=task_id)

    def step(self, rng):
        order, dice = rng.choice(ORDERS), rng.random()
        if dice < 0.2 or all(status in CLOSED for status in self.statuses.values()):
            self.intent(order)
        elif dice < 0.4:
            self.restart(kill=rng.random() < 0.7, commit=rng.random() < 0.5)
        else:
            self.act(rng, order)

    def intent(self, order):
        task = self.trial.call("task.create", text=self.order(order), checks=["test ! -e bad"])
        self.obeys(task["id"], order, 0)

    def act(self, rng, order):
        """Every action that does not apply is refused, and then one that does is taken."""
        task_id = rng.choice([*self.statuses][-3:])
        before, said = self.trial.call("task.get", task=task_id), len(self.said(task_id))
        able = [action for action, statuses in APPLIES.items() if before["status"] in statuses]
        for action in sorted(APPLIES.keys() - able):
            with pytest.raises(OrchestrataError, match="Cannot"):
                self.command(action, task_id, order)
        assert self.trial.call("task.get", task=task_id) == before
        if able:
            self.command(action := rng.choice(able), task_id, order)
            self.passed.add(action)
            if action in ENDS:
                self.statuses[task_id] = ENDS[action]
            else:
                self.obeys(task_id, order if action == "respond" else self.orders[task_id], said)

    def restart(self, *, kill, commit):
        running = {i: len(self.said(i)) for i, now in self.statuses.items() if now == "running"}
        # Past two crashes, a task that hangs would have to take turns.
        kill &= self.crashes < 2 or not running
        self.crashes += kill
        (self.trial.kill if kill else self.trial.stop)()
        if commit:
            self.own_commits += 1
            self.user.commit({"a.txt": f"{self.own_commits}\n"})
        self.trial.tasks()
        for task_id, said in running.items():
            self.obeys(task_id, "hang", said)

    def command(self, action, task_id, order):
        text = {"text": self.order(order)} if action == "respond" else {}
        self.trial.call(f"task.{action}", task=task_id, **text)

    def agrees_with_the_model(self):
        tasks = self.trial.tasks()
        assert {task["id"]: task["status"] for task in tasks} == self.statuses
        written = {task["id"]: set(self.said(task["id"])) for task in tasks}
        for task in tasks:
            if task["status"] not in ("running", "waiting"):
                assert written[task["id"]] <= set(task["artifacts"])
        landed = [task["id"] for task in tasks if task["status"] == "landed"]
        in_checkout = {file.name for file in self.user.repo.glob("work-*")}
        assert in_checkout == {name for task_id in landed for name in written[task_id]}

    def end(self):
        for task in self.trial.tasks():
            if task["status"] not in CLOSED:
                self.trial.call("task.reject", task=task["id"])
        self.trial.require_sound()
        commits = 1 + self.own_commits + list(self.statuses.values()).count("landed")
        assert self.user.git("rev-list", "--count", "HEAD") == str(commits)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LIFECYCLE_SEEDS", 1))))
def test_a_tasks_life_follows_its_model(saboteur, tmp_path, seed):
    life, rng = Life(saboteur, tmp_path), random.Random(seed)
    try:
        while life.passed != APPLIES.keys() or life.crashes < 2 or life.given < 30:
            life.step(rng)
            life.agrees_with_the_model()
        life.end()
    finally:
        saboteur.clear()
