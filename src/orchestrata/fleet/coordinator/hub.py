"""A daemon's one line to a fleet. It offers runs, and grants each to the first worker that asks."""

import asyncio
import contextlib
import socket
import time
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from coredis import Redis

from orchestrata.fleet.wire import roster
from orchestrata.fleet.wire.fleet import Fleet
from orchestrata.fleet.wire.letters import Claim, Declined, Envelope, Presence
from orchestrata.fleet.wire.link import Link
from orchestrata.fleet.wire.post import Post
from orchestrata.fleet.wire.queue import Outlet
from orchestrata.fleet.wire.sealing import Half
from orchestrata.kernel.services import Services

_LINGER_SECONDS = 30


class Granted(NamedTuple):
    worker: str
    link: Link


class _Offer(NamedTuple):
    envelope: Envelope
    half: Half
    until: float
    granted: asyncio.Future[Granted]


class Hub:
    """It is connected only while it is in use. `workers` is None until the roster has been read."""

    def __init__(self, fleet: Fleet, inbox: str) -> None:
        self.post = Post(fleet, inbox, self._on_claim)
        self.workers: list[roster.Member] | None = None
        self._offers: dict[str, _Offer] = {}
        self._unsent: dict[str, None] = {}
        self._has_unsent = asyncio.Event()
        self._users = 0
        self._running: asyncio.Task[None] | None = None
        self._lingering: asyncio.TimerHandle | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        if self._lingering:
            self._lingering.cancel()
        if self._running is None or self._running.done() or self._running.cancelling():
            self.workers = None
            self._running = asyncio.create_task(self.post.run(self._offer))
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                loop = asyncio.get_running_loop()
                self._lingering = loop.call_later(_LINGER_SECONDS, self._running.cancel)

    @contextlib.contextmanager
    def offering(
        self, envelope: Envelope, half: Half, life_seconds: float
    ) -> Iterator[asyncio.Future[Granted]]:
        granted: asyncio.Future[Granted] = asyncio.get_running_loop().create_future()
        self._offers[envelope.id] = _Offer(envelope, half, time.monotonic() + life_seconds, granted)
        self._unsent[envelope.id] = None
        self._has_unsent.set()
        try:
            yield granted
        except BaseException:
            if granted.done():
                granted.result().link.close()
            raise
        finally:
            self._offers.pop(envelope.id, None)

    def able(self, target: str | None, agent: str | None) -> dict[str, Presence]:
        """The workers that are there and could take such a run."""
        return {
            worker.name: presence
            for worker in self.workers or ()
            if (presence := worker.presence) and not presence.draining
            if (
                worker.name == target
                if target
                else (agent or presence.default_agent) in presence.agents
            )
        }

    def _on_claim(self, text: str) -> None:
        """An envelope is good for one grant, so one that is replayed or late starts nothing."""
        post, key = self.post, self.post.fleet.key
        claim: Claim = key.open(text, Claim)
        if claim.link in post.readers:
            return
        if (offer := self._offers.get(claim.envelope)) and offer.envelope.target in (
            None,
            claim.worker,
        ):
            keys = offer.half.joined(claim.public_key, key, offer.envelope.fence)
            link = Link(post, claim.inbox, keys.to_worker, keys.to_coordinator, post.fleet.lease)
            self._offers.pop(claim.envelope).granted.set_result(Granted(claim.worker, link))
        else:
            post.send(claim.inbox, key.seal(Declined(claim.link)))

    async def _offer(self, redis: Redis[str]) -> None:
        # A worker drops the envelopes of a coordinator that is not there, so this comes first.
        await self._announce(redis)
        async with Outlet(self.post.fleet) as outlet, asyncio.TaskGroup() as group:
            group.create_task(self._keep_current(redis, outlet))
            while True:
                await self._has_unsent.wait()
                self._has_unsent.clear()
                unsent, self._unsent = self._unsent, {}
                for name in unsent:
                    if offer := self._offers.get(name):
                        await outlet.offer(offer.envelope, offer.until - time.monotonic())

    async def _keep_current(self, redis: Redis[str], outlet: Outlet) -> None:
        """At each beat: read the roster, offer again what Redis has lost, and renew our record."""
        while True:
            self.workers = await roster.members(redis, self.post.fleet.key, "worker")
            for problem in filter(None, (worker.problem for worker in self.workers)):
                self.post.report(problem)
            if self._offers:
                lost = await outlet.lacks([offer.envelope for offer in self._offers.values()])
                self._unsent |= dict.fromkeys(envelope.id for envelope in lost)
                self._has_unsent.set()
            await asyncio.sleep(self.post.beat)
            await self._announce(redis)

    async def _announce(self, redis: Redis[str]) -> None:
        member = roster.Member(socket.gethostname(), self.post.inbox, Presence())
        await roster.announce(redis, self.post.fleet, "coordinator", member)


_HUBS: weakref.WeakKeyDictionary[Services, dict[str, Hub]] = weakref.WeakKeyDictionary()


def hub_of(services: Services, fleet: Fleet) -> Hub:
    hubs, inbox = _HUBS.setdefault(services, {}), fleet.inbox_for(services.state)
    if inbox not in hubs:
        hubs[inbox] = Hub(fleet, inbox)
    return hubs[inbox]
