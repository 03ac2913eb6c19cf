"""The fleet, with each worker in a network namespace: overhead, throughput, and a run of chaos.

    PYTHONPATH=tests python benchmarks/fleet.py [ROUNDS [overhead] [throughput] [chaos]]

The chaos has ten tasks for each round. It makes a network of its own first,
so nothing leaves it and it needs no privilege.
"""

import contextlib
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from measure import ROUNDS, project, row

from orchestrata.client import Client
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import Intent, OneTask, Watch
from support.fleet import Machine, join
from support.redis import RedisServer
from support.user import CLI, eventually

NETWORK = "10.77.0"
AGENT = 'eval "$(head -1)"; echo "$ORCHESTRATA_ATTEMPT" >> changed'
NUMBERS = itertools.count(2)


def ip(*commands: str, inside: int | None = None) -> None:
    entering = ["nsenter", f"--net=/proc/{inside}/ns/net"] if inside else []
    subprocess.run(
        [*entering, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True
    )


class Remote(Machine):
    """Its namespace outlasts it, so that it can be killed and started again."""

    def __init__(self, folder: Path, redis: RedisServer, lease: str) -> None:
        self.number = number = next(NUMBERS)
        super().__init__(folder / f"worker{number}", redis, lease=lease)
        self.agent(AGENT)
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        self.keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.keeper.stdout.readline()
        ip(f"link add cable{number} type veth peer name eth0 netns {self.keeper.pid}")
        ip(
            f"address add {NETWORK}.{number}/24 dev eth0",
            "link set eth0 up",
            inside=self.keeper.pid,
        )
        self.plug(True)

    def plug(self, is_in: bool) -> None:
        """Unplugged, its packets vanish, and neither side is told."""
        ip(f"link set cable{self.number} up {'master switch' if is_in else 'nomaster'}")

    def start(self, *arguments, **options):
        entering = ["/usr/bin/nsenter", f"--net=/proc/{self.keeper.pid}/ns/net"]
        command = [*entering, CLI, *arguments]
        return subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True, **options)


class Bench:
    def __init__(self, folder: Path, redis: RedisServer, lease: str) -> None:
        self.folder, self.redis, self.lease = folder, redis, lease
        self.user, self.workers = project(folder / "user", 50), []
        join(self.user, redis, lease)
        self.user.agent(AGENT, "near")
        self.user.configure(agents={"far": {"kind": "fleet"}})
        self.client = Client.open(str(self.user.repo), self.user.env)

    def add_workers(self, count: int, slots: int) -> None:
        added = [Remote(self.folder, self.redis, self.lease) for _ in range(count)]
        self.workers += [each.work("--slots", str(slots), wait=False) for each in added]
        for each in added:
            each.ready()

    def submit(self, script: str, agent: str = "far") -> str:
        intent = Intent(script, agent, ("test -s changed",), limits={"attempts": "1"})
        return self.client.call("task.create", intent, Task).id

    def settle(self, task_id: str) -> Task:
        self.client.call("events.watch", Watch(task_id), object)
        task = self.task(task_id)
        assert task.status == "resolved" and task.verified, task
        return task

    def task(self, task_id: str) -> Task:
        return self.client.call("task.get", OneTask(task_id), Task)

    def all_of(self, count: int, script: str) -> list[Task]:
        return [self.settle(each) for each in [self.submit(script) for _ in range(count)]]

    def cpu_seconds(self) -> tuple[float, float]:
        """The daemon's own, and that of the processes that it has waited for."""
        stat = Path(f"/proc/{self.user.daemon_pid()}/stat").read_text().rpartition(")")[2].split()
        user, system, *children = (int(n) / os.sysconf("SC_CLK_TCK") for n in stat[11:15])
        return user + system, sum(children)


@contextlib.contextmanager
def bench(lease: str = "30s") -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as name:
        with RedisServer(Path(name, "redis"), "the-password", host=f"{NETWORK}.1") as redis:
            made = Bench(Path(name), redis, lease)
            try:
                yield made
            finally:
                logs = [made.user.leave(), *(each.log for each in made.workers)]
                for each in made.workers:
                    each.process.kill()
                    each.process.wait()
                    each.keeper.communicate()
        assert not [log for log in logs if "Traceback" in log], logs


def overhead() -> None:
    def seconds(agent: str) -> float:
        started = time.perf_counter()
        fleet.settle(fleet.submit("true", agent))
        elapsed = time.perf_counter() - started
        time.sleep(0.2)
        return elapsed

    with bench() as fleet:
        fleet.add_workers(1, 1)
        pairs = [(seconds("near"), seconds("far")) for _ in range(2 + ROUNDS)][2:]
    near, far = (statistics.median(side) for side in zip(*pairs, strict=True))
    measured = f"{far - near:.2f} s ({far:.2f} against {near:.2f})"
    row("A remote task's time beyond a local one's", measured, "0.3 s")


def throughput() -> None:
    def a_second() -> float:
        """Between the verdicts of the first round and of the last, with every worker busy."""
        count = len(fleet.workers)
        fleet.all_of(count, "sleep 1")
        tasks = fleet.all_of(count * (rounds + 1), "sleep 2")
        ends = sorted(datetime.fromisoformat(task.updated).timestamp() for task in tasks)
        return count * rounds / (statistics.mean(ends[-count:]) - statistics.mean(ends[:count]))

    rounds = max(ROUNDS // 3, 1)
    with bench() as fleet:
        fleet.add_workers(1, 1)
        one = a_second()
        fleet.add_workers(7, 1)
        before = fleet.cpu_seconds()
        eight = a_second()
        after = fleet.cpu_seconds()
    own, children = ((b - a) / (8 * (rounds + 2)) for a, b in zip(before, after, strict=True))
    measured = f"{eight / one:.1f} times ({eight:.2f} against {one:.2f} tasks a second)"
    row("8 one-slot workers against 1, with agents that sleep 2 s", measured, "7 times")
    measured = f"{own * 1000:.0f} ms in the daemon, {children * 1000:.0f} ms in git and the check"
    row("The coordinator's CPU for one remote task", measured, "")


def harm(fleet: Bench, worker: Remote, fault: str) -> None:
    """A freeze and a partition both outlast the lease."""
    if fault == "kills":
        worker.end()
        worker.work("--slots", "2")
    elif fault == "freezes":
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(5)
        worker.process.send_signal(signal.SIGCONT)
    elif fault == "partitions":
        worker.plug(False)
        time.sleep(5)
        worker.plug(True)
    else:
        fleet.redis.stop()
        fleet.redis.start()


def chaos() -> None:
    chance, faults = random.Random(0), Counter()
    kinds = itertools.cycle(("kills", "empty restarts of Redis", "freezes", "partitions", "kills"))
    with bench("3s") as fleet:
        fleet.add_workers(4, 2)
        started = time.monotonic()
        tasks = [fleet.submit(f"sleep {chance.uniform(0.2, 2):.1f}") for _ in range(10 * ROUNDS)]
        while any(fleet.task(each).status in ACTIVE for each in reversed(tasks)):
            time.sleep(2)
            harm(fleet, chance.choice(fleet.workers), fault := next(kinds))
            faults[fault] += 1
        settled = [*map(fleet.settle, tasks)]
        elapsed = time.monotonic() - started
        # Whatever a late worker still has to say has had its chance by then.
        eventually(lambda: not any(each["tasks"] for each in fleet.user.json("fleet", "status")))
        for task in settled:
            events = []
            fleet.client.call("events.watch", Watch(task.id, follow=False), object, events.append)
            told = [json.loads(bytes(each))["kind"] for each in events]
            assert [told.count(kind) for kind in ("proposal", "verdict", "resolved")] == [1] * 3
            assert told[-1] == "resolved" and fleet.task(task.id) == task
            last = fleet.user.git("show", f"{task.branch}:changed").split()[-1]
            assert last == str(task.attempts), "the work of an attempt that had lost its lease"
    takeovers = sum(task.attempts - 1 for task in settled)
    through = ", ".join(f"{count} {fault}" for fault, count in faults.items())
    measured = (
        f"{len(settled)} settled exactly once, with {takeovers} takeovers, in {elapsed:.0f} s"
    )
    row(f"{len(tasks)} tasks on 4 workers, through {through}", measured, "all")


def main() -> None:
    if "IN_OWN_NETWORK" not in os.environ:
        os.environ["IN_OWN_NETWORK"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv])
    ip("link set lo up", "link add switch up type bridge", f"address add {NETWORK}.1/24 dev switch")
    row("The fleet", "Measured", "Target")
    row(*["---"] * 3)
    parts = (overhead, throughput, chaos)
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        part()


if __name__ == "__main__":
    main()
