"""How a run reaches its model: not at all, through the gateway, or with a login."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from orchestrata.domain.errors import Exhausted
from orchestrata.domain.events import AgentActivity
from orchestrata.domain.text import one_line
from orchestrata.domain.usage import Api
from orchestrata.drivers.base import Reply
from orchestrata.kernel.agents.loans import keep_in_step
from orchestrata.kernel.agents.routing import Routing
from orchestrata.kernel.environment.access import GATEWAY_PORT
from orchestrata.kernel.running.oversight import Oversight
from orchestrata.models.grant import local_url
from orchestrata.models.rates import Tokens
from orchestrata.models.trouble import of_subscription
from orchestrata.sandbox.process import Sandbox, Stopped

Talk = Callable[[], Coroutine[Any, Any, Reply]]

_REASON_CHARS = 300


class ModelLink:
    """For an agent with no model, and the base of the others. It is the driver's `Listener`.

    `deserves_retry` says that a failure may have been no fault of this run's.
    """

    ports: tuple[int, ...] = ()
    model_url: str | None = None
    api: Api | None = None
    deserves_retry = False

    def __init__(self, run: Oversight) -> None:
        self._run = run
        self._job = run.live.job
        self._journal = run.live.journal
        self._budget = run.budget

    @contextlib.asynccontextmanager
    async def prepared(self) -> AsyncIterator[None]:
        """The sandbox starts and ends inside this block."""
        yield

    async def converse(self, sandbox: Sandbox, talk: Talk) -> Reply:
        return await sandbox.bounded(talk())

    async def emit(self, activity: AgentActivity) -> None:
        await self._journal.emit(activity)

    async def remember(self, conversation: str) -> None:
        if self._job.brief.conversation != conversation:
            self._job.brief.conversation = conversation
            await self._job.services.briefs.save(self._job.brief)

    async def spent(self, model: str, tokens: Tokens) -> None:
        """The harness's own count matters only with a login. Otherwise the gateway meters."""

    async def ask(self, question: str) -> str:
        return await self._run.ask(question)

    async def permit(self, command: str) -> str | None:
        return await self._run.permit(command)


class _ThroughGateway(ModelLink):
    def __init__(self, run: Oversight, routing: Routing) -> None:
        super().__init__(run)
        job, api = self._job, routing.routes[0].api
        self.ports, self.api = (GATEWAY_PORT,), api
        self.model_url = local_url(api, GATEWAY_PORT, job.access.token)
        self._grant = routing.grant(self._budget, job.access.token)

    async def converse(self, sandbox: Sandbox, talk: Talk) -> Reply:
        gateway = await self._job.services.gateway()
        async with gateway.serve(sandbox.listeners[GATEWAY_PORT], self._grant) as lease:
            try:
                reply = await sandbox.bounded(talk(), lease.stopped)
            except Stopped as stopped:
                if not lease.stopped.done() or (self._budget.refusal() and not lease.exhausted):
                    raise
                reply = Reply(failure=str(stopped))
        if lease.exhausted:
            raise Exhausted(lease.stopped.result())
        if not lease.last_error or reply.breach or (lease.stopped.done() and reply.failure):
            return reply
        # A harness may give up on its model and still claim success, or hide what it was told.
        failed = f"The agent's last call to its model failed. {lease.last_error}"
        return Reply(failure="\n".join(filter(None, (failed, reply.failure))))


class _WithLogin(ModelLink):
    def __init__(self, run: Oversight, routing: Routing, name: str, home: Path) -> None:
        super().__init__(run)
        self._grant = routing.grant(self._budget)
        self._name = name
        self._home = home

    @contextlib.asynccontextmanager
    async def prepared(self) -> AsyncIterator[None]:
        self._account = (await self._job.services.gateway()).account(self._grant)
        async with self._job.services.lender.lend(self._name, self._home) as self._loan:
            yield

    async def converse(self, sandbox: Sandbox, talk: Talk) -> Reply:
        syncing = asyncio.create_task(keep_in_step(self._loan))
        try:
            reply = await sandbox.bounded(talk(), self._account.lease.stopped, syncing)
        finally:
            syncing.cancel()
            await self._account.settle()
        if reply.failure is None:
            return reply
        self._loan.sync()
        self._require_quota(reply)
        # It may have lost a race for the refresh token. Kilo ends its turn even if it wins.
        self.deserves_retry = self._loan.rotated
        cure = f"If its login has expired, run `orchestrata login {self._name}`."
        if reply.breach:
            return replace(reply.breach, cure=f"{reply.breach.cure} {cure}").reply()
        return Reply(failure=f"{reply.failure.rstrip('.')}. {cure}")

    def _require_quota(self, reply: Reply) -> None:
        now, failure = time.time(), one_line(reply.failure or "", _REASON_CHARS)
        reason = f"The {self._name} login is out of quota. {failure.rstrip('.')}."
        if not reply.breach and (trouble := of_subscription(reply.used_up, failure, reason, now)):
            self._job.services.health.failed(self._grant.routes[0], now, trouble)
            raise Exhausted(reason)

    async def emit(self, activity: AgentActivity) -> None:
        # A token that was rotated a moment ago has to be known before it can be redacted.
        self._loan.sync()
        self._loan.in_use.set()
        await super().emit(activity)

    async def spent(self, model: str, tokens: Tokens) -> None:
        # An agent can write to its harness's output, so a count may only ever add.
        if (tokens := tokens.beyond(Tokens())) != Tokens():
            await self._account.charge_reported(model, tokens)


def line_for(run: Oversight, routing: Routing | None, home: Path) -> ModelLink:
    if routing is None:
        return ModelLink(run)
    if login := run.live.job.choice.login:
        return _WithLogin(run, routing, login.name, home)
    return _ThroughGateway(run, routing)
