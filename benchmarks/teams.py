"""A roadmap of agents that only sleep, beside its critical path."""

import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from measure import project, row

from support.user import User

ROUNDS = 3
WIDTH, DEPTH = 4, 5


def roadmap() -> tuple[list[dict], int]:
    """Each step needs two of the layer before it. Returns the steps and their critical path."""
    chance, steps, ends = random.Random(0), [], {}
    for layer in range(DEPTH):
        for place in range(WIDTH):
            name, seconds = f"s{layer}-{place}", chance.randint(1, 4)
            needs = [f"s{layer - 1}-{n}" for n in chance.sample(range(WIDTH), 2) if layer]
            ends[name] = seconds + max((ends[each] for each in needs), default=0)
            task = f"sleep {seconds}; cat /dev/null {' '.join(needs)} && touch {name}"
            steps.append({"id": name, "task": task, "depends_on": needs})
    return steps, max(ends.values())


def seconds(user: User, steps: list[dict]) -> float:
    """From the approval of the roadmap to the verdict on the whole."""
    flags = ("--steps", "-", "--check", "test -d part0", "--concurrency", str(len(steps)))
    user.run("plan", "Sleep", *flags, stdin=json.dumps({"steps": steps}), code=5)
    started = time.perf_counter()
    task = user.json("approve")
    elapsed = time.perf_counter() - started
    assert task["verified"] and len(task["artifacts"]) == len(steps), task
    user.run("reject")
    return elapsed


def main() -> None:
    steps, path = roadmap()
    with tempfile.TemporaryDirectory() as folder:
        user = project(Path(folder), 50)
        user.agent('eval "$(head -1)"')
        try:
            median = statistics.median(seconds(user, steps) for _ in range(ROUNDS))
        finally:
            user.leave()
    row("Work", "Orchestrata", "Critical path", "Ratio", "Target")
    row(*["---"] * 5)
    title = f"A roadmap of {len(steps)} steps that sleep 1 to 4 s"
    row(title, f"{median:.1f} s", f"{path} s", f"{median / path:.2f}", "1.2")


if __name__ == "__main__":
    main()
