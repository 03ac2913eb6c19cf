import asyncio
from types import SimpleNamespace

import pytest

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Progress
from orchestrata.kernel.agents.owner_budget import event_of
from orchestrata.server import stream
from orchestrata.server.activity import Activity
from support.formats import opened


async def test_a_caller_that_sends_no_more_gets_a_whole_backlog_and_holds_up_nobody(tmp_path):
    seen = []

    async def send_events(_, events):
        seen.append(len(events))
        asyncio.get_running_loop().call_soon(seen.append, "others")

    async with opened(tmp_path / "ledger.sqlite") as ledger:
        await ledger.writer.write(*[event_of("", Progress("Hello"))] * 1_001)
        (gone := asyncio.Event()).set()
        caller = SimpleNamespace(
            ledger=ledger, activity=Activity(), gone=gone, send_events=send_events
        )
        with pytest.raises(OrchestrataError):
            await stream._send(caller, "task_id", "", 0, lambda: True)
    assert seen == [200, "others"] * 5 + [1, "others"]
