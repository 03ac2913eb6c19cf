"""One run on a worker: its code, its own gate, the local executor, and the work sent back."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from orchestrata.domain.errors import Exhausted, OrchestrataError, UsageError
from orchestrata.domain.text import one_line
from orchestrata.domain.threads import to_the_end
from orchestrata.fleet.shipping import Shipping
from orchestrata.fleet.wire import messages as say
from orchestrata.fleet.wire.letters import Envelope, Presence
from orchestrata.fleet.wire.link import Link, wait_for_any
from orchestrata.fleet.wire.peer import Peer, Side, Stream
from orchestrata.fleet.worker import planning, workspaces
from orchestrata.fleet.worker.relaying import Relayed, RelayingJournal
from orchestrata.fleet.worker.sending import Sender
from orchestrata.fleet.worker.stores import Store
from orchestrata.kernel.services import Services
from orchestrata.models.grant import Route

log = logging.getLogger(__name__)


class WorkerRun:
    """The worker's half of what the coordinator has as a `RemoteRun`.

    It `is_working`, and so takes a slot, except while it waits for a person or a child.
    """

    def __init__(
        self,
        services: Services,
        env: dict[str, str],
        envelope: Envelope,
        offer: Presence,
        link: Link,
        load_changed: Callable[[], None],
    ) -> None:
        self.envelope, self.link = envelope, link
        self.assigned: asyncio.Future[say.Assignment] = asyncio.get_running_loop().create_future()
        self.is_working = False
        self._services, self._env, self._load_changed = services, env, load_changed
        self._agent = envelope.agent or offer.default_agent
        self._peer = Peer(link, "The coordinator", services.redactor.without_held)
        self._shipping = Shipping(self._peer, services.checkouts, None)
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting = contextlib.AsyncExitStack()
        self._sender: Sender | None = None
        self._routes: tuple[Route, ...] = ()

    def stop(self) -> None:
        """Its work so far still goes back."""
        if not self._stopped.done():
            self._stopped.set_result(None)

    async def to_its_end(self) -> None:
        side = Side(say.CoordinatorNote, self._on_note, say.CoordinatorCall, self._on_call)
        async with self._peer.serving(side):
            await wait_for_any(self.assigned, self.link.ended)
            if not self.assigned.done():
                return
            name = f"{self.envelope.task_id}, attempt {self.envelope.attempt}"
            log.info("%s: started", name)
            async with self._services.lock(self.envelope.task_id):
                ended = await self._outcome(self.assigned.result())
            if self.link.ended.done():
                log.info("%s: given up. %s", name, self._peer.loss)
            else:
                why = "" if ended.outcome == "finished" else one_line(ended.text, 500)
                log.info("%s: %s", name, f"{ended.outcome}. {why}".strip())
            self._peer.tell(ended)
            self._set_working(False)
            await asyncio.wait([self.link.ended])

    async def _outcome(self, assignment: say.Assignment) -> say.Ended:
        working = asyncio.create_task(self._execute(assignment))
        await wait_for_any(working, self._stopped, self.link.ended)
        working.cancel()
        await asyncio.wait([working])
        await self._waiting.aclose()
        try:
            work = await self._sender.last() if self._sender else None
        except OrchestrataError as kept:
            return say.Ended("failed", str(kept))
        if working.cancelled():
            return say.Ended("stopped", "", work)
        match working.exception():
            case None:
                return say.Ended("finished", working.result(), work)
            case planning.Refusal() as refusal:
                return say.Ended("refused", str(refusal))
            case Exhausted() as spent:
                return say.Ended("exhausted", str(spent), work, self._rest_seconds())
            case OrchestrataError() as error:
                return say.Ended("failed", str(error), work)
            case error:
                log.error("%s met an unexpected error", self.envelope.task_id, exc_info=error)
                return say.Ended("failed", f"Orchestrata itself failed: {error!r}.", work)

    async def _execute(self, assignment: say.Assignment) -> str:
        services, peer = self._services, self._peer
        planning.require_sound(assignment, self.envelope)
        store = Store(services, self._env, assignment, self._shipping)
        repository = await store.filled()
        conversation = await workspaces.resumable(services, self._env, assignment)
        journal = RelayingJournal(services.ledger, assignment, repository, peer)
        try:
            job, executor = await planning.admit(
                services, self._env, assignment, journal, repository, self._agent, conversation
            )
        except UsageError as error:
            raise planning.Refusal(str(error)) from error
        job = await planning.equipped(
            job, assignment, lambda live: Relayed(live, journal, assignment)
        )
        self._routes = executor.routing.routes if executor.routing else ()
        self._sender = Sender(job, journal, store, self._shipping, peer)
        saving = asyncio.create_task(self._sender.as_it_goes(self.envelope.lease))
        try:
            return (
                await executor.execute(job, journal, interrupted=assignment.interrupted)
            ).summary
        finally:
            saving.cancel()
            await to_the_end(asyncio.wait([saving]))

    def _rest_seconds(self) -> float | None:
        holds = [*map(self._services.health.hold, self._routes)]
        ends = [hold.until if hold else 0 for hold in holds if not hold or hold.kind != "dry"]
        return max(min(ends) - time.time(), 0) if ends else None

    def _set_working(self, is_working: bool) -> None:
        self.is_working = is_working
        self._load_changed()

    async def _on_note(self, note: say.CoordinatorNote) -> None:
        live = self._services.live.get(self.envelope.task_id) if self._sender else None
        match note:
            case say.Assignment() if not self.assigned.done():
                self._set_working(True)
                self.assigned.set_result(note)
            case say.Stop():
                self.stop()
            case say.Waiting(holds) if live:
                await self._waiting.aclose()
                if holds:
                    await self._waiting.enter_async_context(live.waits.aside())
                self._set_working(not holds)

    async def _on_call(self, call: say.CoordinatorCall, stream: Stream) -> object:
        if isinstance(call, say.Bundle | say.LargeFile):
            return await self._shipping.give(call, stream)
        if self._sender is None:
            raise OrchestrataError("The agent has not started.")
        if isinstance(call, say.Snapshot):
            return await self._sender.snapshot()
        await self._sender.bring_in(call.old, call.new)
        return None
