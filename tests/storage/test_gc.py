import asyncio
import contextlib
import json
import os
import sqlite3
import time

import pytest

from orchestrata.domain.events import Delayed
from orchestrata.kernel.agents.owner_budget import event_of
from orchestrata.kernel.kernel import Kernel
from orchestrata.ledger import backups
from orchestrata.ledger.cursor import Cursor
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.pruning import pruner_of
from orchestrata.server import upkeep
from orchestrata.server.activity import Activity
from orchestrata.workspace import refs
from orchestrata.workspace.archive import Archive
from orchestrata.workspace.repository import Repository
from support.formats import install, opened, rows
from support.team import OBEY, reached, release, until

AT_ONCE = ("--older-than", "1ms")
GRAPH = "MATCH (a)-[e]->(b) RETURN a, e, b"
NEVER, LATER, PLENTY = "1970", "2999", 2**40


def pins(user, task):
    listed = user.git("for-each-ref", "--format=%(refname)", f"refs/orchestrata/{task['id']}")
    return [name.rpartition("/")[2] for name in listed.split()]


def age(path, days):
    os.utime(path, (time.time() - days * 86_400,) * 2)


def test_gc_removes_what_is_over_and_never_what_is_open(user):
    user.commit({".gitignore": "*.log\n"})
    user.agent_with_tools(OBEY)
    failing = "tool delegate agent=shell task='echo 0 > c.txt; exit 1' > /dev/null"
    landed = user.intent(text=f"{failing}; echo 1 | tee a.txt x.log")
    user.commit({"moved.txt": ""})
    landed = user.json("approve", landed["id"])
    child = {"id": user.events(landed, "delegated")[0]["payload"]["child"]}
    rejected = user.json("reject", user.intent(text="echo 2 | tee a.txt x.log")["id"])
    taken = user.json("reject", user.intent(text="echo 3 > a.txt")["id"])
    user.git("branch", "mine", taken["commit"])
    waiting = until(user, "again")
    resting = user.intent(text=f"echo 4 >> b.txt; [ $ORCHESTRATA_ATTEMPT = 1 ] || {{ {waiting}; }}")
    with_more = user.intent(text="echo 5 | tee c.txt big.log")
    unpinned = user.intent(text="echo 6 > d.txt")
    user.git("update-ref", "-d", f"refs/orchestrata/{unpinned['id']}/{unpinned['runs'][0]}")
    user.git("update-ref", f"refs/orchestrata/{rejected['id']}/run_unknown", rejected["base"])
    archive = Archive(user.state / "archives", str(user.repo), landed["base"])
    project = Repository.find(user.repo, user.env)
    archive.take(project, refs.named(project, "refs/orchestrata"))
    (user.state / "packs/notes.txt").write_text("The user's own")
    why, graph = user.json("why", "."), user.json("graph", "query", GRAPH)
    events = user.events(resting)

    assert user.json("gc")["removed"] == []
    planned = user.json("gc", "--dry-run", *AT_ONCE)
    assert user.said(landed) == "1" and user.workspace(resting).exists()
    done = user.json("gc", *AT_ONCE)
    assert done == planned | {"dry_run": False} and not done["problems"]

    assert user.said(landed) == "" and user.events(resting) == events
    assert pins(user, landed) == [f"{landed['runs'][0]}-left-out"]
    assert (pins(user, rejected), pins(user, taken)) == (["run_unknown"], taken["runs"])
    assert len(pins(user, child)) == 1
    assert user.workspace(with_more).exists() and user.workspace(unpinned).exists()
    assert not user.workspace(resting).exists()
    assert [each.name for each in (user.state / "packs").iterdir()] == ["notes.txt"]
    user.git("gc", "-q", "--prune=now")
    for folder in (user.repo, archive.folder):
        held = user.git("cat-file", "--batch-all-objects", "--batch-check", cwd=folder)
        assert rejected["commit"] not in held and resting["commit"] in held
    assert "removed its transcript" in user.run("review", rejected["id"]).stdout

    assert not list((user.state / "graph").iterdir())
    assert sorted(user.json("graph", "query", GRAPH), key=str) == sorted(graph, key=str)
    assert user.json("why", ".") == why and user.json("audit", "verify")["intact"]

    again = user.start("respond", "Again", "--task", resting["id"])
    reached(user, "again")
    (mounted := user.state / "setups" / ("a" * 64)).mkdir(parents=True)
    age(mounted, 2)
    assert {each["kind"] for each in user.json("gc", *AT_ONCE)["removed"]} == {"cache"}
    assert mounted.exists()
    release(user, "again")
    again.communicate()
    assert user.file_in(user.settle(resting), "b.txt") == "two\n4\n4"


def test_gc_keeps_the_unpushed_work_of_an_issue_that_was_closed(user):
    user.agent("echo 1 > a.txt")
    task = user.json("reject", user.intent()["id"])
    issue = dict.fromkeys(("workflow", "tracker", "id", "identifier", "title"), "x")
    with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger, ledger:
        change = "UPDATE tasks SET record = json_set(record, '$.issue', json(?))"
        ledger.execute(change, [json.dumps(issue)])

    user.json("gc", *AT_ONCE)

    assert pins(user, task) == task["runs"]


@pytest.fixture
def path(tmp_path):
    return install(max(MIGRATIONS), tmp_path)


def prune(path, before, budget, delivered):
    with pruner_of(path, lambda: False) as pruner:
        expired = pruner.expired(before, budget, delivered)
        for each in expired:
            pruner.drop(each, "2998")
        pruner.shrink()
    return expired


async def test_a_feed_that_is_behind_holds_back_age_but_not_the_budget(path):
    with pruner_of(path, lambda: False) as pruner:
        everything = pruner.expired(LATER, PLENTY, PLENTY)
    assert prune(path, LATER, PLENTY, 0) == []
    newest = sum(each.size for each in everything[-3:])
    assert prune(path, NEVER, newest, 0) == everything[:-3]
    assert prune(path, LATER, PLENTY, PLENTY) == everything[-3:]


async def test_the_file_shrinks_and_numbers_and_cursors_carry_on(path):
    async with opened(path) as ledger:
        await ledger.writer.write(*[event_of("freeauto", Delayed("x " * 500))] * 2_500)
        last, spent = ledger.last_seq(), rows(path, "SELECT * FROM usage")
    size = path.stat().st_size
    prune(path, LATER, PLENTY, PLENTY)
    assert path.stat().st_size < size / 3 and rows(path, "SELECT * FROM usage") == spent

    async with opened(path) as ledger:
        await ledger.writer.write(event_of("freeauto", Delayed("")))
        seen = []

        async def deliver(page):
            seen.extend(seq for seq, _ in page)

        await Cursor(ledger, "new", 50).catch_up(deliver)
        assert seen[-2:] == [last, last + 1]


async def test_the_daemon_keeps_house_by_itself(path, monkeypatch):
    state = path.parent
    (state / "config.yaml").write_text("storage: {keep: 1ms}")
    (state / "daemon.log").write_bytes(b"x" * 2**21 + b"the end")
    (state / "backups").mkdir()
    names = ("daily-1", "daily-2", "daily-3", "before-format-2", "orchestrata-1", ".draft-x")
    for days, name in enumerate(names, 40):
        (state / f"backups/{name}.tar.gz").touch()
        age(state / f"backups/{name}.tar.gz", days)
    for days, name in (
        (2, "setups/" + "a" * 64),
        (0, "setups/" + "b" * 64),
        (0, "pool/spares/k_1_1"),
    ):
        (state / name).mkdir(parents=True)
        age(state / name, days + 0.01)
    monkeypatch.setattr(upkeep, "_FIRST_SECONDS", 0)
    kernel, activity = Kernel(state), Activity()
    activity.recovered.set()
    keeping = upkeep.Upkeep(kernel)
    keeping.offer({"ORCHESTRATA_HOME": str(state), "PATH": os.defpath})
    running = asyncio.create_task(keeping.run(activity))
    async with asyncio.timeout(60):
        while not list(state.glob("backups/daily-*Z.tar.gz")) or list(state.glob("backups/.d*")):
            await asyncio.sleep(0.02)
    running.cancel()
    await asyncio.wait([running])
    assert any(task.pruned for task in kernel.services.ledger.tasks())
    await kernel.services.close()

    _, *older = backups.automatic(path, "daily-", "before-format-", "orchestrata-")
    assert [file.name.split(".")[0] for file in older] == ["daily-1", "daily-2", "orchestrata-1"]
    assert (state / "daemon.log").stat().st_size == 0
    assert (state / "daemon.log.1").read_bytes().endswith(b"the end")
    assert [each.name[0] for each in (*state.glob("setups/*"), *state.glob("pool/*/*"))] == ["b"]
