"""`trace export` on a ledger of 1,000,000 events: its time, and the most memory that it holds."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from measure import row

from orchestrata.domain import events
from orchestrata.domain.records import Run, Task
from orchestrata.domain.usage import Usage
from orchestrata.ledger.opening import open_migrated
from orchestrata.ledger.stamps import now
from support.user import User

# One run holds half of them, so that keeping a whole trace in memory would show.
SIZES = [500_000, *[500] * 1_000]
OUTPUT = "src/dates.py:41:    return datetime.strptime(text, FORMAT)\n" * 5


def payload(number):
    call = f"call_{number // 4}"
    return (
        events.ModelCall("anthropic", "claude-sonnet-4-5", Usage(900, 80, 12_000, 0.01), 0.01),
        events.Progress(f"Looking at how date {number} is parsed."),
        events.ToolCall(call, "Bash", f"grep -n strptime src/dates_{number}.py"),
        events.ToolResult(call, True, f"{number} {OUTPUT}"),
    )[number % 4]


def text(record):
    return msgspec.json.encode(record).decode()


def fill(user):
    database, seq, ts = open_migrated(user.state / "ledger.sqlite"), 0, now()
    database.execute("BEGIN")
    for number, size in enumerate(SIZES):
        name, run, root = f"tsk_{number:06x}", f"run_{number:010x}", str(user.repo)
        own = {"session_id": "ses_1", "project": "project", "driver": "headless:claude"}
        places = {
            "project_root": root,
            "checkout": root,
            "branch": "b",
            "base": "c",
            "target": None,
        }
        task = Task(id=name, title="Fix it", agent="a", created=ts, updated=ts, **own, **places)
        columns = (name, "ses_1", root, None, "resolved", None, text(task))
        database.execute("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?)", columns)
        record = Run(id=run, task_id=name, attempt=1, agent="a", driver="d", started=ts)
        database.execute("INSERT INTO runs VALUES (?, ?, ?)", (run, name, text(record)))
        envelope = {
            "ts": ts,
            "task_id": name,
            "run_id": run,
            "volk": "a",
            "stage": "execute",
            **own,
        }
        for each in map(payload, range(size)):
            seq += 1
            event = events.Event(seq=seq, kind=each.kind, payload=each, **envelope)
            columns = (seq, "ses_1", name, each.kind, text(event))
            database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", columns)
    database.execute("COMMIT")
    database.close()


def main():
    with tempfile.TemporaryDirectory() as folder:
        fill(user := User(Path(folder)))
        started = time.perf_counter()
        export = user.start("trace", "export", stderr=sys.stderr, stdin=subprocess.DEVNULL)
        spans = 0
        for last in export.stdout:  # noqa: B007
            spans += 1
        _, status, used = os.wait4(export.pid, 0)
        assert status == 0 and json.loads(last)["name"] == "agent.a"
    what = f"`trace export` of {sum(SIZES):,} events as {spans:,} spans"
    row(f"{what}: the most memory", f"{used.ru_maxrss / 1024:.0f} MB")
    row(f"{what}: time", f"{time.perf_counter() - started:.0f} s, {used.ru_utime:.0f} s of CPU")


if __name__ == "__main__":
    main()
