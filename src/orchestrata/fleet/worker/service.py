"""A worker's life: it takes envelopes while it has a slot, and drains when it is told to stop."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Callable

from coredis import Redis
from msgspec.structs import replace

from orchestrata.fleet.connection import OUTAGES, client
from orchestrata.fleet.wire import queue, roster
from orchestrata.fleet.wire.fleet import Fleet, beat_of
from orchestrata.fleet.wire.letters import Claim, Declined, Envelope, Presence
from orchestrata.fleet.wire.link import Link, wait_for_any
from orchestrata.fleet.wire.post import Post
from orchestrata.fleet.wire.sealing import Dropped, Half
from orchestrata.fleet.worker.gc import drop_old
from orchestrata.fleet.worker.run import WorkerRun
from orchestrata.fleet.worker.workspaces import clear_scratch, tidy
from orchestrata.kernel.services import Services
from orchestrata.kernel.storage.sweep import DAY_SECONDS

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, name: str, services: Services, env: dict[str, str], fleet: Fleet, offer: Presence
    ) -> None:
        self._name, self._services, self._env, self._offer = name, services, env, offer
        self._post = Post(fleet, fleet.inbox_for(services.state), self._on_declined)
        self._keep, self._next_gc = services.own_configuration(env).settings.storage.keep, 0.0
        self._runs: dict[WorkerRun, asyncio.Task[None]] = {}
        self._joined, self._draining = asyncio.Event(), asyncio.Event()
        self._load_changed, self._has_news = asyncio.Event(), asyncio.Event()

    async def run(self, drain_seconds: float, ready: Callable[[], None]) -> None:
        fleet, loop = self._post.fleet, asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._on_signal, drain_seconds)
        await clear_scratch(self._services)
        await self._tidy()
        lanes = [queue.lane(fleet, self._name, None)]
        lanes += [queue.lane(fleet, None, agent) for agent in (*self._offer.agents, None)]
        async with asyncio.TaskGroup() as group:
            posting = group.create_task(self._post.run(self._announce))
            await self._joined.wait()
            ready()
            await queue.take(self._post, lanes, self._accept, self._draining)
            if self._runs:
                await asyncio.wait(self._runs.values())
            posting.cancel()
        async with client(fleet.address, 2) as redis:
            with contextlib.suppress(*OUTAGES):
                gone = roster.Member(self._name, self._post.inbox, None)
                await roster.announce(redis, fleet, "worker", gone)

    async def _tidy(self) -> None:
        if time.monotonic() < self._next_gc:
            await tidy(self._services, self._env)
            return
        self._next_gc = time.monotonic() + min(self._keep, DAY_SECONDS)
        await drop_old(self._services, self._env, self._keep)

    def _on_signal(self, drain_seconds: float) -> None:
        if self._draining.is_set():
            self._hand_back()
            return
        if self._runs:
            log.info("Draining: its runs may finish. Another signal hands them back at once.")
        asyncio.get_running_loop().call_later(drain_seconds, self._hand_back)
        self._draining.set()
        self._joined.set()
        self._changed()

    def _hand_back(self) -> None:
        for run in self._runs:
            run.stop()

    def _changed(self) -> None:
        self._load_changed.set()
        self._has_news.set()

    @property
    def _working(self) -> int:
        return sum(run.is_working for run in self._runs)

    async def _accept(self, envelope: Envelope, redis: Redis[str]) -> None:
        """Claim the run, and return once there is room for another."""
        if self._draining.is_set():
            return
        if envelope.target not in (None, self._name):
            raise Dropped("is for another worker")
        # A claim that nobody answers would hold up the next envelope for a whole lease.
        coordinators = await roster.members(redis, self._post.fleet.key, "coordinator")
        if envelope.coordinator not in (each.inbox for each in coordinators):
            raise Dropped("comes from a coordinator that is gone")
        run = await self._claim(envelope)
        for earlier in self._runs:
            if earlier.envelope.task_id == envelope.task_id and earlier is not run:
                earlier.link.close("has started another run of the task")
        while self._working >= self._offer.slots and not self._draining.is_set():
            self._load_changed.clear()
            await self._load_changed.wait()

    async def _claim(self, envelope: Envelope) -> WorkerRun:
        post, key, half = self._post, self._post.fleet.key, Half()
        keys = half.joined(envelope.public_key, key, envelope.fence)
        link = Link(post, envelope.coordinator, keys.to_coordinator, keys.to_worker, envelope.lease)
        run = WorkerRun(self._services, self._env, envelope, self._offer, link, self._changed)
        self._runs[run] = asyncio.create_task(self._see_through(run))
        claim = key.seal(Claim(envelope.id, self._name, post.inbox, half.public, link.id))
        while not (run.assigned.done() or link.ended.done()):
            if not link.has_heard:
                post.send(envelope.coordinator, claim)
            await wait_for_any(run.assigned, link.ended, timeout=beat_of(envelope.lease))
        if not run.assigned.done():
            raise Dropped(f"was not granted, as its coordinator {link.ended.result()}")
        return run

    async def _see_through(self, run: WorkerRun) -> None:
        try:
            await run.to_its_end()
            await self._tidy()
        except Exception:
            log.exception("%s met an unexpected error", run.envelope.task_id)
        finally:
            del self._runs[run]
            self._changed()

    def _on_declined(self, text: str) -> None:
        declined: Declined = self._post.fleet.key.open(text, Declined)
        for run in self._runs:
            if run.link.id == declined.link and not run.link.has_heard:
                run.link.close("knows it as replayed, withdrawn or taken")

    async def _announce(self, redis: Redis[str]) -> None:
        post = self._post
        async with asyncio.TaskGroup() as group:
            group.create_task(self._report_mismatches(redis))
            while True:
                self._has_news.clear()
                presence = replace(
                    self._offer,
                    working=self._working,
                    tasks=tuple(each.envelope.task_id for each in self._runs),
                    draining=self._draining.is_set(),
                )
                member = roster.Member(self._name, post.inbox, presence)
                await roster.announce(redis, post.fleet, "worker", member)
                self._joined.set()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(post.beat):
                        await self._has_news.wait()

    async def _report_mismatches(self, redis: Redis[str]) -> None:
        """Log each coordinator that has another secret or version."""
        while True:
            for member in await roster.members(redis, self._post.fleet.key, "coordinator"):
                if member.problem:
                    self._post.report(member.problem)
            await asyncio.sleep(self._post.beat)
