"""The web page in Chromium, on a ledger of 10,000 tasks. Each round has a new, empty profile."""

import contextlib
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import project, row

from support.browser import chromium, invitation, new_page
from support.user import User

TASKS, ROUNDS = 10_000, 5
CHECK = "seq 500; test -s changed"
COPIES = """
    WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < :count),
    copies AS (
        SELECT n, printf('tsk_%07x', n) AS name, iif(n % :one_in, 'landed', 'resolved') AS state
        FROM numbers
    )
    INSERT INTO tasks SELECT name, session_id, project_root, NULL, state, NULL, json_set(
        record, '$.id', name, '$.status', state, '$.title', 'Change number ' || n || ' of many'
    ) FROM copies, (SELECT * FROM tasks WHERE id = :model)
"""


def fill(user: User, one_open_in: int) -> None:
    """Copies of one real task, whose check printed 2 kB."""
    model = user.intent(check=CHECK)["id"]
    user.run("stop")
    with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(COPIES, {"count": TASKS - 1, "one_in": one_open_in, "model": model})


def timings(browser, user: User) -> Iterator[float]:
    def until(selector: str, action, *arguments) -> float:
        started = time.perf_counter()
        action(*arguments)
        page.wait_for_function("each => document.querySelector(each)", arg=selector)
        return time.perf_counter() - started

    page = new_page(browser)
    yield until(".split:has(.letter) .offer", page.goto, invitation(user))
    yield until(".row", page.keyboard.type, "gt")
    page.keyboard.press("/")
    yield until(
        f".row:only-child[data-key=tsk_{4321:07x}]", page.keyboard.insert_text, "number 4321"
    )
    assert page.faults == []
    page.close()


def main() -> None:
    row(
        f"{TASKS:,} tasks", "Signed in, inbox and first task shown", "Task list", "Search", "Target"
    )
    row(*["---"] * 5)
    with chromium() as browser:
        for title, one_open_in in (("200 wait for review", 50), ("All wait for review", 1)):
            with tempfile.TemporaryDirectory() as folder:
                user = project(Path(folder), 50)
                try:
                    fill(user, one_open_in)
                    rounds = [list(timings(browser, user)) for _ in range(ROUNDS)]
                finally:
                    user.leave()
            medians = map(statistics.median, zip(*rounds, strict=True))
            row(title, *(f"{each * 1000:.0f} ms" for each in medians), "1 s")


if __name__ == "__main__":
    main()
