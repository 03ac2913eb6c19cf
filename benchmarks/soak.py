"""Many mixed tasks through one daemon, to see whether anything grows: `soak.py [--tasks N]`.

It exits with 1 if memory has grown by more than a tenth since the warm-up, or any count at all.
"""

import argparse
import collections
import contextlib
import itertools
import random
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from orchestrata.client import Client
from support.caller import CALL, provide
from support.model import Fail, Say, ScriptedModel
from support.team import says
from support.user import User, eventually

AT_ONCE, ROUNDS, WARM_UP_ROUNDS = 4, 10, 2
WRITE = "date +%N > file-$((RANDOM % 20)); seq 50"
# For each kind of task: how often it comes, its agent's script, and how it must end.
KINDS = {
    "lands": (5, WRITE, "resolved"),
    "answers": (2, "cat a.txt", "resolved"),
    "fails": (2, f"{WRITE}; rm -f a.txt", "needs_work"),
    "exits": (1, f"{WRITE}; exit 3", "blocked"),
    "cancelled": (2, f"{WRITE}; sleep 600", "cancelled"),
    "late": (1, f"{WRITE}; sleep 600", "blocked"),
    "model": (3, f"{CALL}; call && call && {WRITE}", "resolved"),
    "refused": (2, f"{CALL}; {WRITE}; call", "blocked"),
    "parent": (1, "tool delegate agent=lands task=Work", "resolved"),
    "team": (1, says({"agent": "lands", "reason": "It can."}), "resolved"),
}
OPTIONS = {
    "answers": {"read_only": True, "checks": None},
    "fails": {"limits": {"attempts": "2"}},
    "late": {"limits": {"timeout": "0.3s"}},
    "team": {"agent": None, "pattern": "router"},
}
SETTINGS = {
    "model": {"provider": "good"},
    "refused": {"provider": "bad"},
    "team": {"role": "router"},
}


def one_task(user: User, kind: str, rng: random.Random) -> str:
    with contextlib.closing(Client.open(str(user.repo), user.env)) as client:

        def call(method: str, **params: Any) -> Any:
            return client.call(method, params, Any)

        intent = {"agent": kind, "checks": ["test -e a.txt"]} | OPTIONS.get(kind, {})
        task_id = call("task.create", text=f"A task that {kind}", **intent)["id"]
        if kind == "cancelled":
            time.sleep(rng.random() / 2)
            call("task.cancel", task=task_id)
        task = call("events.watch", task=task_id)
        assert task["status"] == KINDS[kind][2], task
        if kind == "lands":
            call("task.approve", task=task_id)
            task = call("events.watch", task=task_id)
        if task["status"] != "landed" and kind != "answers":
            call("task.reject", task=task_id)
        return task["status"]


def family(pid: int) -> list[int]:
    lists = (file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in " ".join(lists).split() for each in family(int(child)))]


def sample(user: User) -> dict[str, float]:
    """Of the daemon and all below it, once it has cleared up."""
    eventually(lambda: not any((user.state / "checkouts").iterdir()))
    time.sleep(2)
    folders = [Path(f"/proc/{pid}") for pid in family(user.daemon_pid())]
    statuses = [(folder / "status").read_text() for folder in folders]
    return {
        "memory": sum(int(re.findall(r"VmRSS:\s+(\d+)", text)[0]) for text in statuses) / 1024,
        "descriptors": sum(not is_connection(fd) for f in folders for fd in (f / "fd").iterdir()),
        "sockets": sum(is_connection(fd) for f in folders for fd in (f / "fd").iterdir()),
        "processes": len(folders),
        "mounts": (folders[0] / "mountinfo").read_text().count("\n"),
        "clones": len([*user.state.glob("workspaces/*/clone")]),
    }


def is_connection(descriptor: Path) -> bool:
    """These are counted apart, as a few stay open to providers for a while."""
    return str(descriptor.readlink()).startswith("socket:")


def soak(user: User, tasks: int) -> list[dict[str, float]]:
    rng, samples, ends = random.Random(0), [], collections.Counter[str]()
    deck = [kind for kind, (weight, _, _) in KINDS.items() for _ in range(weight)]
    kinds = (kind for _ in itertools.count() for kind in rng.sample(deck, len(deck)))
    for number in range(1, ROUNDS + 1):
        started, batch = time.monotonic(), [*itertools.islice(kinds, tasks // ROUNDS)]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            ends.update(pool.map(lambda kind: one_task(user, kind, rng), batch))
        each = (time.monotonic() - started) / len(batch)
        samples.append(sample(user))
        if number == 1:
            print(f"| tasks | ms each | {' | '.join(samples[0])} |\n{'| --- ' * 8}|")
        cells = (number * len(batch), each * 1000, *samples[-1].values())
        print("|", " | ".join(f"{cell:,.0f}" for cell in cells), "|", flush=True)
    print(f"\n{dict(ends)}")
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    tasks = max(parser.parse_args().tasks, ROUNDS)
    failures = itertools.cycle(Fail(status, times=1) for status in (400, 500, 400, 401))
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(itertools.repeat(Say("Yes."))) as good,
        ScriptedModel(failures) as bad,
    ):
        user = User(Path(folder))
        user.commit({"a.txt": "one\n"})
        provide(user, good=good, bad=bad)
        user.configure(limits={"usd_per_day": 10_000})
        for kind, (_, script, _) in reversed(KINDS.items()):
            user.agent_with_tools(script, kind, **SETTINGS.get(kind, {}))
        try:
            samples = soak(user, tasks)
        finally:
            print(user.leave(), end="", file=sys.stderr)
    warm, last = samples[WARM_UP_ROUNDS - 1], samples[-1]
    room = {"memory": warm["memory"] / 10, "sockets": AT_ONCE}
    grown = [name for name in warm if last[name] > warm[name] + room.get(name, 0)]
    print(f"Memory: {last['memory'] / warm['memory'] - 1:+.1%}. Grown: {grown or 'nothing'}.")
    return bool(grown)


if __name__ == "__main__":
    sys.exit(main())
