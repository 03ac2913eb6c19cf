"""Shell scripts that play the roles of a team."""

import contextlib
import json
import shlex
import sqlite3

from orchestrata.ledger.soundness import read_only
from support.user import eventually

# Its prompt starts with its task, which is a command.
OBEY = 'prompt=$(cat); eval "$(head -1 <<<"$prompt")"'
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
APPROVE = {"verdict": "approve", "summary": "Fine."}


def says(value):
    return f"echo {shlex.quote(json.dumps(value))}"


def until(user, name):
    """A command that waits for `release`."""
    return f"echo at-{name}; until [ -e {user.bin}/{name} ]; do sleep 0.02; done"


def release(user, name):
    (user.bin / name).touch()


def hire(user, **scripts):
    """The first is the default agent. One that is named after a role has that role."""
    for name, script in reversed(scripts.items()):
        roles = ("planner", "router", "reviewer", "evaluator", "moderator")
        user.agent_with_tools(script, name, **({"role": name} if name in roles else {}))


def parts(user, task):
    return {part["step"]: part for part in user.json("roadmap", "show", task["id"])["parts"]}


def reached(user, name):
    """It asks SQLite, as a commit is in the log's bytes well before any reader can see it."""

    def is_committed():
        query = "SELECT 1 FROM events WHERE instr(record, ?)"
        with contextlib.suppress(sqlite3.Error), read_only(user.state / "ledger.sqlite") as ledger:
            return ledger.execute(query, (f'"at-{name}"',)).fetchone()

    eventually(is_committed)


def finished_runs(user, task):
    """For each child, how many of its runs went to their end."""
    runs = user.json("run", "list")
    return {
        step: sum(run["task_id"] == part["id"] and run["status"] == "finished" for run in runs)
        for step, part in parts(user, task).items()
    }
