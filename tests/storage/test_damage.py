import asyncio
import os
import random
import time
from pathlib import Path

import pytest

from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Progress
from orchestrata.kernel.agents.owner_budget import event_of
from orchestrata.kernel.storage.restore import repair
from orchestrata.ledger import backups
from orchestrata.ledger.memory import Reader
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.opening import open_migrated
from orchestrata.ledger.soundness import Damaged
from support.formats import PROJECT, install, opened, rows
from support.user import eventually, processes_with

PAGE = 4096
TASKS = "SELECT id FROM tasks ORDER BY rowid"
DAILY = "SELECT model, calls, unpriced, input_tokens, charged_usd FROM daily_usage"
DAMAGE = {
    "emptied": lambda data: b"",
    "cut in its header": lambda data: data[:1],
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "overwritten": lambda data: b"not a database\n" * 100,
    "corrupt pages": lambda data: spoiled(data, range(3, len(data) // PAGE, 7)),
}


def spoiled(data, pages):
    data, chance = bytearray(data), random.Random(1)
    for page in pages:
        data[page * PAGE : (page + 1) * PAGE] = chance.randbytes(PAGE)
    return bytes(data)


def page_with(path, text):
    return path.read_bytes().index(text.encode()) // PAGE


async def say(path, count=1, text="Hello"):
    async with opened(path) as ledger:
        await ledger.writer.write(*[event_of("", Progress(text))] * count)
        return ledger.last_seq()


@pytest.fixture
def path(tmp_path):
    return install(max(MIGRATIONS), tmp_path)


async def repaired(path):
    return await asyncio.to_thread(repair, {"ORCHESTRATA_HOME": str(path.parent)})


@pytest.mark.parametrize("damage", DAMAGE)
async def test_damage_is_reported_and_left_alone_and_the_cure_works(path, damage):
    tasks = rows(path, TASKS)
    backups.write(path, backups.dated(path, backups.DAILY))
    last = await say(path, 3)
    path.write_bytes(broken := DAMAGE[damage](path.read_bytes()))

    with pytest.raises(Damaged, match="orchestrata repair"):
        open_migrated(path)
    with pytest.raises(Damaged):
        open_migrated(path)
    assert path.read_bytes() == broken

    result = await repaired(path)
    assert Path(result.replaced, "ledger.sqlite").read_bytes() == broken
    assert rows(path, TASKS) == tasks and result.incomplete
    assert await say(path) > last
    async with opened(path) as ledger:
        assert (await ledger.audit.verify()).intact
        assert ledger.audit.newest(None, 1)[0].action == "repair"
        assert ledger.memory.search(Reader(PROJECT), "heron", 5)
    assert not (await repaired(path)).changed


async def test_with_no_backup_only_the_rows_on_a_bad_page_are_lost(path):
    await say(path, 500, "early")
    await say(path, 1, "the middle")
    await say(path, 500, "late")
    tasks, events = rows(path, "SELECT * FROM tasks"), rows(path, "SELECT * FROM events")
    totals = rows(path, DAILY)
    path.write_bytes(spoiled(path.read_bytes(), [page_with(path, "the middle")]))

    result = await repaired(path)

    assert (result.incomplete, result.blocked, result.backup) == (("events",), (), None)
    assert rows(path, "SELECT * FROM tasks") == tasks
    assert rows(path, DAILY) == totals != []
    assert 0 < len({*events} - {*rows(path, "SELECT * FROM events")}) < 20


async def test_a_ledger_that_is_gone_is_reported_and_its_repair_gives_no_number_again(path):
    for has_backup in (False, True):
        last = await say(path, 3 if has_backup else 10_500)
        path.unlink()
        with pytest.raises(UsageError, match=r"is gone.*orchestrata repair"):
            open_migrated(path)
        assert not path.exists()
        assert bool((await repaired(path)).backup) == has_backup
        assert await say(path) > last


async def test_a_backup_that_a_wrong_clock_dated_is_not_taken_for_the_newest(path):
    backups.write(path, stale := backups.folder_of(path) / "daily-2099.tar.gz")
    os.utime(stale, (time.time() + 86_400,) * 2)
    await say(path, 1, "since")
    backups.write(path, backups.dated(path, backups.DAILY))
    path.write_bytes(b"")
    await repaired(path)
    assert rows(path, "SELECT 1 FROM events WHERE record LIKE '%\"since\"%'")


async def test_a_damaged_ledger_is_never_backed_up(path):
    path.write_bytes(DAMAGE["corrupt pages"](path.read_bytes()))
    with pytest.raises(Damaged):
        backups.write(path, backups.dated(path, backups.DAILY))
    assert not list(backups.folder_of(path).iterdir())


async def test_damage_deep_in_a_large_ledger_stops_the_daemon_that_meets_it(user):
    path = install(max(MIGRATIONS), user.state)
    await say(path, 400, "x " * 6_000)
    ((task,),) = rows(path, "SELECT task_id FROM events WHERE record LIKE '%It parses%' LIMIT 1")
    (root,) = rows(path, "SELECT rootpage - 1 FROM sqlite_master WHERE name = 'events_by_task'")
    path.write_bytes(spoiled(path.read_bytes(), root))

    assert "orchestrata repair" in user.error("watch", task, "--no-follow")
    eventually(lambda: not processes_with(f"server\0{user.state}"))
    assert not (user.state / "daemon.sock").exists()
    assert "orchestrata repair" in user.error("task", "list")
    assert "is kept in" in user.run("repair").stdout
    assert "It parses dates" in user.said({"id": task})
