import asyncio

import pytest

from orchestrata.domain.events import Event, Progress
from orchestrata.ledger.cursor import Cursor
from orchestrata.ledger.ledger import Ledger
from orchestrata.redaction.redactor import Redactor


def said(count):
    envelope = dict.fromkeys(["ts", "project", "session_id", "task_id", "volk", "driver"], "x")
    event = Event(
        **envelope, run_id=None, stage="execute", kind=Progress.kind, payload=Progress("")
    )
    return [event] * count


@pytest.fixture
async def ledger(tmp_path):
    ledger = Ledger(tmp_path / "ledger.sqlite", Redactor())
    yield ledger
    await ledger.close()


async def test_an_outage_leaves_no_gap(ledger):
    cursor, got, problems, done = Cursor(ledger, "view", page_size=2), [], [], asyncio.Event()

    async def deliver(page):
        problems.append(cursor.problem)
        if len(problems) == 2:
            await ledger.writer.write(*said(2))
            raise ConnectionError("down")
        got.extend(seq for seq, _ in page)
        if len(got) == 5:
            done.set()

    following = asyncio.create_task(cursor.follow(deliver))
    await ledger.writer.write(*said(3))
    await asyncio.wait_for(done.wait(), 20)
    following.cancel()

    assert got == [1, 2, 3, 4, 5]
    assert problems[2] == "down"


async def test_it_goes_on_from_its_stored_position_and_may_go_back(ledger):
    got = []

    async def deliver(page):
        got.extend(seq for seq, _ in page)
        if got == [1, 2, 3]:
            cursor.move(0)

    await ledger.writer.write(*said(2))
    await Cursor(ledger, "view").catch_up(deliver)
    await ledger.writer.write(*said(1))
    cursor = Cursor(ledger, "view")
    await cursor.catch_up(deliver)

    assert got == [1, 2, 3, 1, 2, 3]
