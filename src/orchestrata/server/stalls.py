"""No caller is kept waiting for a ledger that cannot be written."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from orchestrata.server.caller import Caller

T = TypeVar("T")

# Time enough for a call that writes nothing.
_GRACE_SECONDS = 2


async def unless_stalled(caller: Caller, work: Coroutine[Any, Any, T], *, goes_on: bool) -> T:
    """Work that `goes_on` is finished once the ledger can be written again."""
    writer, requests = caller.ledger.writer, caller.activity.requests
    working = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([working], timeout=_GRACE_SECONDS))[0]:
            if writer.trouble:
                requests.add(working)
                working.add_done_callback(requests.discard)
                working.add_done_callback(lambda done: done.cancelled() or done.exception())
                if not goes_on:
                    working.cancel()
                writer.require_writable()
    except asyncio.CancelledError:
        working.cancel()
        await asyncio.wait([working])
        raise
    return working.result()
