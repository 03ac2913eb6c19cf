"""The terminal interface, with no terminal: 10,000 tasks, and a flood of output."""

import asyncio
import tempfile
import time
from pathlib import Path

from measure import row

from support.console import add_copies, viewing
from support.user import User

TASKS, LINES = 10_000, 50_000


async def timed(what, viewer, keys, *texts):
    started = time.perf_counter()
    viewer.press(*keys)
    await viewer.sees(*texts, every=0.005)
    row(f"`tui`, {what}", f"{(time.perf_counter() - started) * 1000:.0f} ms")


async def browse(user):
    started = time.perf_counter()
    async with viewing(user) as viewer:
        await viewer.sees("Inbox 1", "Fix it", every=0.005)
        row(
            f"`tui`, {TASKS:,} tasks: the inbox", f"{(time.perf_counter() - started) * 1000:.0f} ms"
        )
        await timed("the list of tasks", viewer, "2", "1 to 100 of 10,001", f"tsk_n{TASKS}")
        await timed("the next task", viewer, ["down"], f"tsk_n{TASKS - 1}")
        await timed("the next page", viewer, ["end", "down"], "101 to 200")
        await timed("a search", viewer, "/n4321", "Chore 4321.")

        viewer.press("escape", "4")
        user.agent(f"seq -f 'line %g' {LINES}")
        await asyncio.to_thread(user.intent, "--detach", "--read-only", check=None)
        await viewer.sees("line ")
        await timed(f"a key while an agent prints {LINES:,} lines", viewer, "?", "Light or dark")


def main():
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        user.commit({"a.txt": "one\n"})
        user.agent("echo two > a.txt")
        try:
            user.intent(text="Fix it")
            add_copies(user, TASKS)
            asyncio.run(browse(user))
        finally:
            user.leave()


if __name__ == "__main__":
    main()
