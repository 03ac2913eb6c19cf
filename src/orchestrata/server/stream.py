"""Following the ledger's events, until the tasks in question settle."""

import asyncio
from collections.abc import Callable
from typing import Literal

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import Watch
from orchestrata.domain.threads import first_of
from orchestrata.server.caller import Caller
from orchestrata.server.selection import latest_task, named_task

_PAGE = 200


async def watch(caller: Caller, params: Watch) -> Task | None:
    """Send one task's events and return the task, or send the session's and return None."""
    ledger = caller.ledger
    if params.task is None:
        session = caller.session.id
        active = ledger.tasks(session_id=session, children=False, statuses=ACTIVE)
        if len(active) > 1 or not params.follow or (params.start and not active):
            starts = [ledger.last_queued(task.id) for task in active if params.follow]
            start = params.start or min(starts, default=0)

            def is_live() -> bool:
                return params.follow and bool(
                    ledger.tasks(session_id=session, statuses=ACTIVE, limit=1)
                )

            await _send(caller, "session_id", session, start, is_live)
            return None
        task = active[0] if active else latest_task(caller)
    else:
        task = named_task(caller, params.task)
    start = ledger.last_queued(task.id) if params.latest else params.start
    await _send(
        caller, "task_id", task.id, start, lambda: params.follow and ledger.is_active(task.id)
    )
    return ledger.task(task.id)


async def _send(
    caller: Caller,
    column: Literal["task_id", "session_id"],
    owner: str,
    start: int,
    is_live: Callable[[], bool],
) -> None:
    caught_up = asyncio.Event()

    async def pass_on() -> None:
        after = start - 1
        while True:
            # Asked first, so that the events which came with the final status are not missed.
            live = is_live()
            if page := caller.ledger.events(after, _PAGE, **{column: owner}):
                after = page[-1][0]
                await caller.send_events(None, [event for _, event in page])
                if len(page) == _PAGE:
                    # A send waits only for a slow reader, and a backlog must not stop the daemon.
                    await asyncio.sleep(0)
            elif live:
                caught_up.set()
                await caller.ledger.writer.committed.wait()
            else:
                return

    async def left() -> None:
        """A caller that has closed only its own half still reads the events so far."""
        await caught_up.wait()
        await caller.gone.wait()

    # A slow reader holds up only itself, and never the daemon's end.
    stopped, _ = await first_of(pass_on(), left(), caller.activity.stopping.wait())
    if stopped:
        raise OrchestrataError(
            "The daemon was stopped.",
            "Work is saved, and goes on with the next orchestrata command.",
        )
