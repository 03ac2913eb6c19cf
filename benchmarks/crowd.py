"""Many things at once: read commands on a large ledger, and a hundred agents that all stream."""

import contextlib
import json
import re
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import project, row, seconds

from support.user import CLI, User, eventually

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 15
TASKS, EVENTS_EACH = 10_000, 100
AGENTS, LINES = 100, 200
READS = (
    *("task list", "task show", "review", "run list", "watch --no-follow {task}", "usage"),
    *("approval list", "board list", "why changed", "memory search value"),
)
NAME = "printf('tsk_%07x', n)"
COPIES = f"""
    CREATE TEMP TABLE numbers AS WITH RECURSIVE up(n) AS (
        VALUES (1) UNION ALL SELECT n + 1 FROM up WHERE n < {TASKS}
    ) SELECT n FROM up;
    INSERT INTO runs SELECT printf('run_%011x', n), {NAME},
        json_set(record, '$.id', printf('run_%011x', n), '$.task_id', {NAME}) FROM numbers, runs;
    INSERT INTO tasks SELECT {NAME}, session_id, project_root, NULL, 'rejected', NULL,
        json_set(record, '$.id', {NAME}, '$.status', 'rejected') FROM numbers, tasks;
    INSERT INTO events (session_id, task_id, kind, record)
        SELECT session_id, {NAME}, kind, json_set(record, '$.task_id', {NAME})
        FROM numbers CROSS JOIN (SELECT * FROM events ORDER BY seq LIMIT {EVENTS_EACH});
"""


def reads(empty: User, full: User) -> None:
    """Both have a page of real tasks, so that each command prints as much in either."""
    latest = {}
    for user in (empty, full):
        user.agent(f"seq {EVENTS_EACH} | while read n; do echo $n; sleep .002; done; date >changed")
        user.run("reject", user.intent()["id"])
        user.run("stop")
        copies = COPIES if user is full else COPIES.replace(f"n < {TASKS}", "n < 100")
        with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger, ledger:
            ledger.executescript(copies)
        latest[user] = user.intent()["id"]
    row("Command", "100 tasks", f"{TASKS:,} tasks, {TASKS * EVENTS_EACH:,} events", "Ratio")
    row(*["---"] * 4)
    for read in READS:
        rounds = [
            [seconds(user, (CLI, *read.format(task=task).split())) for user, task in latest.items()]
            for _ in range(ROUNDS)
        ]
        few, many = (statistics.median(side) * 1000 for side in zip(*rounds, strict=True))
        row(f"`{read.format(task='TASK')}`", f"{few:.0f} ms", f"{many:.0f} ms", f"{many / few:.2f}")


def resident(user: User) -> float:
    status = Path(f"/proc/{user.daemon_pid()}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024 / 1e6


def streaming(user: User) -> None:
    user.configure(limits={"concurrency": AGENTS})
    user.intent()
    before, gate = resident(user), user.folder / "gate"
    gate.mkdir()
    user.configure(sandbox={"read": [str(gate)]})
    user.agent(
        f"echo ready; until [ -e {gate}/open ]; do sleep 1; done; mkfifo /tmp/none;"
        f"for n in $(seq {LINES}); do echo line $n; read -t .1 <>/tmp/none; done; date >changed"
    )
    first, *others = (user.intent("--detach") for _ in range(AGENTS))
    user.wait_until_said(others[-1], "ready")
    (gate / "open").touch()
    time.sleep(LINES * 0.1 / 3)
    each = (resident(user) - before) / AGENTS
    started = time.perf_counter()
    assert json.loads(user.run("cancel", first["id"], "--json", code=None).stdout)["commit"] is None
    cancelled = time.perf_counter() - started
    eventually(lambda: all(t["status"] != "running" for t in user.json("task", "list")), 600)
    whole = ["ready", *(f"line {n + 1}" for n in range(LINES))]
    lost = sum(user.said(task).split("\n") != whole for task in others)
    row(f"{AGENTS} agents, 10 lines a second each", "Measured", "Target")
    row(*["---"] * 3)
    row("Agents that lost a line", str(lost), "0")
    row("The daemon's memory, for each", f"{each:.2f} MB", "2 MB")
    row("`cancel`, until its work is saved", f"{cancelled:.2f} s", "1 s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        users = [project(Path(folder, name), 50) for name in ("empty", "full", "crowd")]
        try:
            reads(*users[:2])
            print()
            streaming(users[2])
        finally:
            for user in users:
                user.leave()


if __name__ == "__main__":
    main()
