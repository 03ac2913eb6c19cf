"""Our own CPU time for one poll of each tracker. Its server runs in another process."""

import asyncio
import multiprocessing
import statistics
import tempfile
import time

from measure import row

from orchestrata.trackers.registry import tracker_for
from support.github import MockGitHub
from support.linear import MockLinear
from support.trackers import FolderBench

BENCHES = {"folder": FolderBench, "linear": MockLinear, "github": MockGitHub}
SIZES, ROUNDS, CLAIMED = (1250, 2500, 5000), 3, 10
TEXT = "The total is wrong when a basket holds two of the same thing.\n\n" * 16


def serve(kind, size, pipe) -> None:
    with tempfile.TemporaryDirectory() as folder, BENCHES[kind](folder) as bench:
        for number in range(size):
            bench.add(f"Mend the basket, part {number}", description=TEXT, labels=["Bug", "agent"])
        pipe.send((bench.settings, bench.env))
        pipe.recv()


async def poll_seconds(settings, env, size) -> float:
    times, tracker = [], tracker_for(settings, env)
    try:
        for _ in range(ROUNDS):
            started = time.process_time()
            issues = await tracker.by_states(tracker.active_states)
            await tracker.replies(issues[:CLAIMED], "2020-01-01T00:00:00Z")
            times.append(time.process_time() - started)
            assert len(issues) == size
    finally:
        await tracker.close()
    return statistics.median(times)


def measure(kind, size) -> float:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(kind, size, theirs))
    server.start()
    theirs.close()
    try:
        return asyncio.run(poll_seconds(*ours.recv(), size))
    finally:
        ours.send("done")
        server.join()


def main() -> None:
    row("CPU for a poll", *(f"{size:,} issues" for size in SIZES), "Target")
    row(*["---"] * (len(SIZES) + 2))
    for kind in BENCHES:
        row(kind, *(f"{measure(kind, size) * 1000:.0f} ms" for size in SIZES), "500 ms")


if __name__ == "__main__":
    main()
