"""A user whose repository and state share a small disk: `small_disk.py FOLDER`, a tmpfs."""

import contextlib
import os
import sys
from pathlib import Path

from support.team import reached, release, until
from support.user import User, eventually

ROOM_FOR_THE_LEDGER = 2**19


def fill(file):
    with contextlib.suppress(OSError), open(file, "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def live_through_a_full_disk(user, filler):
    user.commit({"a.txt": "one\n"})
    user.agent(f"echo kept > new.txt; yes | head -c 1M > a.txt; {until(user, 'go')}; echo Ended")
    task = user.intent("--detach")
    reached(user, "go")

    fill(filler)
    release(user, "go")
    assert "disk is full" in user.run("watch", code=1).stderr
    assert "Make room" in user.error("intent", "More", code=1)
    assert [each["id"] for each in user.json("task", "list")] == [task["id"]]

    filler.unlink()
    task = eventually(lambda: (now := user.json("task", "show"))["status"] != "running" and now)
    if task["status"] == "blocked":
        assert "No space left" in task["reasons"][0]
        task = user.json("resume")
    assert (task["status"], user.file_in(task, "new.txt")) == ("resolved", "kept")
    assert "Ended" in user.said(task)

    fill(filler)
    os.truncate(filler, filler.stat().st_size - ROOM_FOR_THE_LEDGER)
    assert "too full" in user.error("approve", code=1)
    assert user.git("status", "--short") == ""

    user.run("stop")
    fill(filler)
    assert "is full" in user.error("task", "list")

    filler.unlink()
    user.run("approve")
    assert (user.repo / "new.txt").read_text() == "kept\n"

    user.agent(f"echo more >> new.txt; {until(user, 'again')}")
    task = user.intent("--detach")
    reached(user, "again")
    fill(filler)
    user.run("stop")
    filler.unlink()
    release(user, "again")
    if (task := user.settle(task, code=None))["status"] == "blocked":
        task = user.json("resume")
    assert user.file_in(task, "new.txt") == "kept\nmore\nmore"
    assert user.git("fsck", "--no-dangling") == ""
    assert user.json("audit", "verify")["intact"]


if __name__ == "__main__":
    user = User(Path(sys.argv[1]))
    try:
        live_through_a_full_disk(user, user.folder / "filler")
    finally:
        (user.folder / "filler").unlink(missing_ok=True)
        user.leave()
