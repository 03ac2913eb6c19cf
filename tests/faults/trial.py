"""One user whose daemon meets one fault, and what must be true afterwards whatever that was."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from orchestrata.client import Client, DaemonLost
from orchestrata.domain.errors import OrchestrataError
from support.user import ROOT, eventually

# Each launch leaves a file that no other does, so a lost one shows.
WORK = "date +%N > work-$(date +%N); echo working"
CLOSED = ("landed", "rejected")
PATIENCE_SECONDS = 90


class Saboteur:
    def __init__(self):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "faults.saboteur"],
            env={"PYTHONPATH": str(ROOT / "tests"), "PYTHONUTF8": "1"},
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def start(self, **order):
        print(json.dumps(order, default=str), file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def children(self):
        pid = self.process.pid
        return [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def clear(self):
        for pid in self.children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: not self.children())

    def close(self):
        self.clear()
        self.process.communicate()


class Trial:
    """Each of the `faults` is for one daemon, in turn: `how` it strikes, `at` which step.

    `seen` holds the files that agents had written whenever a daemon was found dead. `clock` is a
    file with the seconds by which the daemon's time of day is wrong.
    """

    def __init__(self, saboteur, user, *faults):
        self.saboteur, self.user, self.faults = saboteur, user, list(faults)
        self._fails = any(fault["how"] == "fail" for fault in faults)
        self.seen, self.errors, self.resumes = set(), [], 0
        self.client = self.pid = self.clock = None
        self._log = user.folder / "steps.log"
        self._log.write_text("")

    @property
    def steps(self):
        return self._log.read_text().splitlines()

    @property
    def struck(self):
        return [step[1:] for step in self.steps if step.startswith("!")]

    @property
    def may_fail(self):
        """A failed commit is only tried again, so the user must see nothing of it."""
        return self._fails and any(not step.startswith("commit") for step in self.struck)

    def call(self, method, **params):
        """Raises `DaemonLost` if the daemon dies. The next call starts another."""
        try:
            if self.client is None:
                self._connect()
            return self.client.call(method, params, Any)
        except DaemonLost:
            self._bury()
            raise

    def pursue(self, step):
        """Take the next `step` until it returns something, as a user who tries again would."""

        def tried():
            try:
                return step(self)
            except DaemonLost:
                assert self.struck, "the daemon died by itself"
            except OrchestrataError as error:
                self.errors.append(str(error))
                assert self.may_fail, error
                assert len(self.errors) <= 2, self.errors
                self._hang_up()
            return None

        return eventually(tried, PATIENCE_SECONDS)

    def nudge(self):
        """Any new command has the daemon look at the project's pull requests."""
        time.sleep(0.3)
        self._hang_up()

    def tasks(self):
        return self.call("task.list")[::-1]

    def settled(self):
        """The first task, once it rests. Only a failed write may leave it to be resumed, once."""
        if not (tasks := self.tasks()):
            return None
        task = self.call("events.watch", task=tasks[0]["id"], start=sys.maxsize)
        if task["status"] in ("blocked", "needs_work") and self.may_fail and not self.resumes:
            self.resumes += 1
            self.call("task.resume", task=task["id"])
            return self.settled()
        return task

    def finished_runs(self, task):
        return sum(run["status"] == "finished" for run in self.call("run.list", task=task["id"]))

    def events(self, task, kind):
        query = "SELECT record FROM events WHERE task_id = ? AND kind = ? ORDER BY seq"
        return [json.loads(record)["payload"] for (record,) in self.query(query, task["id"], kind)]

    def query(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.user.state / "ledger.sqlite")) as database:
            return database.execute(statement, values).fetchall()

    def disarm(self):
        """What follows must meet no fault. A new daemon clears away what one has failed to."""
        if not self.struck or self.may_fail:
            self.stop()
        self.counted, self.faults = self.steps, []

    def stop(self):
        if self.pid:
            self._hang_up()
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)
            self._bury()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self._bury()

    def require_sound(self):
        user = self.user
        assert self.call("audit.verify")["intact"]
        self.stop()
        tasks = [json.loads(record) for (record,) in self.query("SELECT record FROM tasks")]
        assert self.query("PRAGMA integrity_check") == [("ok",)]
        assert user.git("fsck", "--no-dangling") == ""
        assert not [task for task in tasks if task["status"] in ("queued", "running")], "stuck"
        assert not self.query('SELECT id FROM runs WHERE record LIKE \'%"status":"running"%\'')
        kept = user.git("log", "--all", "--format=", "--name-only").split()
        assert self.seen <= set(kept), "a file is lost"
        roots = [task for task in tasks if not task["parent_id"] and task["status"] not in CLOSED]
        lines = user.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
        branches = dict(line.split() for line in lines.split("\n") if "orchestrata/" in line)
        assert branches == {task["branch"]: task["commit"] for task in roots if task["commit"]}
        for folder in ("briefs", "workspaces", "checkouts"):
            left = {file.name.removesuffix(".json") for file in (user.state / folder).iterdir()}
            assert left <= {task["id"] for task in roots}, f"{left} is left in {folder}"
        log = (user.state / "daemon.log").read_text()
        assert self.may_fail or "Traceback" not in log, log

    def _connect(self):
        if self.pid is None:
            fault = self.faults.pop(0) if self.faults else {}
            paths = {"cwd": self.user.repo, "log": self._log, "clock": self.clock}
            self.pid = self.saboteur.start(env=self.user.env, fault=fault, **paths)
        self.client = Client.running(self.user.env)
        if self.client is None:
            raise DaemonLost
        self.client._socket.settimeout(PATIENCE_SECONDS)
        self.client.call("session.open", {"cwd": str(self.user.repo), "env": self.user.env}, Any)

    def _hang_up(self):
        if self.client:
            self.client.close()
        self.client = None

    def _bury(self):
        """No process may outlive the daemon."""
        self._hang_up()
        self.pid = None
        eventually(lambda: not self.saboteur.children(), 30)
        self.seen |= {file.name for file in self.user.state.glob("workspaces/*/clone/tree/work-*")}
