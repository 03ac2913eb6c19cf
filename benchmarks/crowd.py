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
CALLS_EACH, DAYS = 20, 30
READS = (
    *("task list", "task show", "review", "run list", "run show {run}", "watch --no-follow {task}"),
    *("usage", *(f"usage --by {each}" for each in ("day", "project", "agent", "model"))),
    *("approval list", "audit list", "board list", "why changed", "policy explain shell"),
    *("memory list", "memory search value", "memory get note", "models list", "token list"),
)
NAME, RUN = "printf('tsk_%07x', n)", "printf('run_%011x', n)"
COPIES = f"""
    CREATE TEMP TABLE numbers AS WITH RECURSIVE up(n) AS (
        VALUES (1) UNION ALL SELECT n + 1 FROM up WHERE n < {TASKS}
    ) SELECT n FROM up;
    INSERT INTO runs SELECT {RUN}, {NAME},
        json_set(record, '$.id', {RUN}, '$.task_id', {NAME}) FROM numbers, runs;
    INSERT INTO tasks SELECT {NAME}, session_id, project_root, NULL, 'rejected', NULL,
        json_set(record, '$.id', {NAME}, '$.status', 'rejected') FROM numbers, tasks;
    INSERT INTO events (session_id, task_id, kind, record)
        SELECT session_id, {NAME}, kind, json_set(record, '$.task_id', {NAME})
        FROM numbers CROSS JOIN (SELECT * FROM events ORDER BY seq LIMIT {EVENTS_EACH});
    INSERT INTO usage SELECT NULL,
        strftime('%Y-%m-%dT%H:%M:%fZ', julianday() - {DAYS}.0 * ({TASKS} - n) / {TASKS}),
        {NAME}, {RUN}, 'project' || (n % 3), 'agent' || (n % 2), 'provider', 'model' || (n % 2),
        900, 80, 12000, 0.001, 0.001
        FROM numbers CROSS JOIN (SELECT 1 FROM numbers LIMIT {CALLS_EACH});
"""


def fill(user: User, copies: str) -> dict[str, str]:
    """Returns the ids of the latest task and its run."""
    user.agent(f"seq {EVENTS_EACH} | while read n; do echo $n; sleep .002; done; date >changed")
    user.run("memory", "put", "note", "A value")
    if copies:
        user.run("reject", user.intent()["id"])
        user.run("stop")
        with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger, ledger:
            ledger.executescript(copies)
    task = user.intent()
    return {"task": task["id"], "run": task["runs"][0]}


def reads(empty: User, full: User) -> None:
    """The empty ledger has one task, for the commands that need one."""
    sides = [(empty, fill(empty, "")), (full, fill(full, COPIES))]
    large = f"{TASKS:,} tasks, {TASKS * EVENTS_EACH:,} events"
    row("Command", "One task", large, "Ratio", "To `acpx status`")
    row(*["---"] * 5)
    for read in READS:
        turns = [(user, (CLI, *read.format(**names).split())) for user, names in sides]
        turns.append((empty, ("acpx", "status")))
        rounds = [[seconds(*turn) for turn in turns] for _ in range(ROUNDS)]
        few, many, peer = (statistics.median(side) * 1000 for side in zip(*rounds, strict=True))
        title = read.format(task="TASK", run="RUN")
        row(
            f"`{title}`",
            f"{few:.0f} ms",
            f"{many:.0f} ms",
            f"{many / few:.2f}",
            f"{few / peer:.2f}",
        )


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
