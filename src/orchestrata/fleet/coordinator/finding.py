"""Waiting for a worker to take a run, and saying why none has."""

import asyncio
import time

from orchestrata.config.units import format_duration
from orchestrata.domain.errors import Blocked
from orchestrata.domain.events import Progress
from orchestrata.domain.records import Task
from orchestrata.fleet.coordinator.hub import Granted, Hub
from orchestrata.fleet.coordinator.shortlist import Shortlist
from orchestrata.fleet.wire.letters import Envelope
from orchestrata.fleet.wire.sealing import Half
from orchestrata.kernel.journal import Journal
from orchestrata.ledger.stamps import new_id

_LOOK_SECONDS, _SOON_SECONDS = 1, 10


async def find_worker(hub: Hub, journal: Journal, shortlist: Shortlist, timeout: float) -> Granted:
    started, agent, target = time.monotonic(), shortlist.agent.agent, shortlist.target(None)
    deadline, hoped_at = started + timeout, started
    while True:
        half = Half()
        envelope = _envelope(hub, journal.task, target, agent, half)
        with hub.offering(envelope, half, deadline - time.monotonic()) as granted:
            while target == envelope.target:
                await asyncio.wait(
                    [granted], timeout=min(_LOOK_SECONDS, deadline - time.monotonic())
                )
                if granted.done():
                    if journal.task.status == "queued":
                        journal.become("running")
                    return granted.result()
                if hub.post.trouble or shortlist.has_someone_to_ask():
                    hoped_at = time.monotonic()
                # The lease gives workers time to show up again in a Redis that came back empty.
                is_deserted = time.monotonic() - hoped_at > hub.post.fleet.lease
                if is_deserted and (resting := shortlist.first_back()):
                    raise resting
                target = shortlist.target(target)
                reason = _waits_for(hub, target, agent)
                if time.monotonic() >= deadline:
                    raise Blocked(
                        f"No worker took it within {format_duration(timeout)}. {reason}",
                        "See `orchestrata fleet status`, then run `orchestrata resume`.",
                    )
                is_stuck = hub.post.trouble or _all_busy(hub, target, agent)
                is_late = time.monotonic() - started > _SOON_SECONDS
                if (is_stuck or is_late) and journal.task.reasons != (reason,):
                    journal.become("queued", Progress(f"[{reason}]"), reasons=(reason,))


def _envelope(hub: Hub, task: Task, target: str | None, agent: str | None, half: Half) -> Envelope:
    return Envelope(
        id=new_id("env", 32),
        session_id=task.session_id,
        task_id=task.id,
        run_id=task.runs[-1],
        attempt=task.attempts,
        agent=agent,
        target=target,
        coordinator=hub.post.inbox,
        public_key=half.public,
        lease=hub.post.fleet.lease,
    )


def _all_busy(hub: Hub, target: str | None, agent: str | None) -> bool:
    others = hub.able(target, agent).values()
    return hub.workers is not None and all(each.working >= each.slots for each in others)


def _waits_for(hub: Hub, target: str | None, agent: str | None) -> str:
    wanted = f"the worker {target}" if target else "a worker"
    wanted += f" with the agent `{agent}`" if agent and not target else ""
    if hub.post.trouble or hub.workers is None:
        return f"It waits for {wanted}. {hub.post.trouble or 'Redis has not answered yet.'}"
    if hub.able(target, agent):
        return f"It waits for a free slot on {wanted}."
    problems = [w.problem for w in hub.workers if w.problem and target in (None, w.name)]
    cure = f"Start one with `orchestrata worker --name {target or 'NAME'}`."
    return f"It waits for {wanted}. {' '.join(problems[:3]) or cure}"
