"""`why`, the embedded graph, `backup` and `gc`, with 100,000 tasks that changed five files each."""

import contextlib
import random
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

import msgspec
from measure import project, row

from support.user import User

TASKS, FILES, ROUNDS = 100_000, 20_000, 9
COUNT = "MATCH (:Intent)-[:PRODUCED]->(a:Artifact {path: 'lock.json'}) RETURN count(*) AS n"


def fill(user: User) -> None:
    """Copies of one real task, with its run and its events."""
    task, chance = user.intent(), random.Random(1)
    user.leave()
    with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as database, database:
        (run,) = database.execute("SELECT record FROM runs").fetchone()
        events = database.execute("SELECT kind, record FROM events ORDER BY seq").fetchall()
        seq = len(events)
        for number in range(TASKS):
            name, run_id = f"tsk_{number:07x}", f"run_{number:011x}"
            paths = [f"part{n // 100}/file{n}.py" for n in chance.sample(range(FILES), 4)]
            copy = task | {"id": name, "runs": [run_id], "artifacts": [*paths, "lock.json"]}
            record = msgspec.json.encode(copy | {"status": "landed"}).decode()
            columns = name, task["session_id"], task["project_root"], record
            database.execute("INSERT INTO tasks VALUES (?, ?, ?, NULL, 'landed', NULL, ?)", columns)
            record = run.replace(task["id"], name).replace(task["runs"][0], run_id)
            database.execute("INSERT INTO runs VALUES (?, ?, ?)", (run_id, name, record))
            for kind, event in events:
                if kind in ("queued", "verdict", "resolved"):
                    record = event.replace(task["id"], name).replace(task["runs"][0], run_id)
                    fields = msgspec.json.decode(record) | {"seq": (seq := seq + 1)}
                    columns = seq, task["session_id"], name, kind, msgspec.json.encode(fields)
                    database.execute(
                        "INSERT INTO events VALUES (?, ?, ?, ?, CAST(? AS TEXT))", columns
                    )


def timed(user: User, *command: str, rounds: int = ROUNDS) -> str:
    def once() -> float:
        started = time.perf_counter()
        process = user.start(*command)
        _, said = process.communicate()
        assert process.returncode == 0, said
        return time.perf_counter() - started

    return f"{statistics.median(once() for _ in range(rounds)) * 1000:,.0f} ms"


def resident(user: User) -> float:
    return int(Path(f"/proc/{user.daemon_pid()}/statm").read_text().split()[1]) * 4096 / 10**6


def measure(user: User) -> None:
    fill(user)
    user.run("task", "list")
    row("`why` a file", timed(user, "why", "part7/file777.py"))
    row("`why` a folder of 100 files", timed(user, "why", "part7"))
    row("`why` a file that every task changed", timed(user, "why", "lock.json"))
    row("`why` the whole repository", timed(user, "why", "."))
    before = resident(user)
    row("`graph rebuild`", timed(user, "graph", "rebuild", rounds=1))
    row("`graph query`, up to date", timed(user, "graph", "query", COUNT))
    row("Growth of the daemon over those two", f"{resident(user) - before:.1f} MB")
    user.intent()
    row("`graph query`, one task behind", timed(user, "graph", "query", COUNT, rounds=1))
    size = sum(file.stat().st_size for file in (user.state / "graph").iterdir())
    row("The graph on disk", f"{size / 10**6:,.0f} MB")
    row("The ledger on disk", f"{(user.state / 'ledger.sqlite').stat().st_size / 10**6:,.0f} MB")
    row("`backup`", timed(user, "backup", rounds=1))
    before = resident(user)
    row("`gc` with nothing to remove", timed(user, "gc", rounds=3))
    row("Growth of the daemon over that", f"{resident(user) - before:.1f} MB")


def main() -> None:
    row(f"With {TASKS:,} tasks", "Orchestrata")
    row("---", "---")
    with tempfile.TemporaryDirectory() as folder:
        user = project(Path(folder), 1)
        try:
            measure(user)
        finally:
            user.leave()


if __name__ == "__main__":
    main()
