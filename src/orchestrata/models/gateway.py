"""Serves each run's grant on the listener that was handed out of its sandbox."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from orchestrata.models import web
from orchestrata.models.account import Account, Note
from orchestrata.models.bounded_server import BoundedServer
from orchestrata.models.call import Call
from orchestrata.models.endpoints import Endpoint, Refused, error_response, find_endpoint
from orchestrata.models.errand import Errand
from orchestrata.models.grant import Grant
from orchestrata.models.health import Health
from orchestrata.models.lease import Lease
from orchestrata.models.price_book import PriceBook
from orchestrata.models.request import ModelRequest, read_request
from orchestrata.models.reservations import Reservations
from orchestrata.models.sanitiser.supply import Sanitisers
from orchestrata.models.signatures import Signatures
from orchestrata.models.upstream import Upstream
from orchestrata.redaction.redactor import Redactor

# For each grant. Further calls wait their turn, and meet the budget as it stands then.
MAX_CALLS_IN_FLIGHT = 8


class Gateway:
    """May be made in any thread, and is then used on one event loop."""

    def __init__(
        self,
        health: Health | None = None,
        redactor: Redactor | None = None,
        state: Path | None = None,
        note: Note = lambda underway: None,
    ) -> None:
        self._note = note
        self._sanitisers = Sanitisers(redactor or Redactor(), state)
        self._health = health or Health()
        self._reservations = Reservations()
        self._signatures = Signatures()
        self._prices = PriceBook()
        self._upstream: Upstream | None = None

    @contextlib.asynccontextmanager
    async def serve(self, listener: socket.socket, grant: Grant) -> AsyncIterator[Lease]:
        """On leaving, the listener is closed, and calls in flight are cancelled and charged."""
        account = self.account(grant)
        server = _GrantServer(self, account)
        listening = await asyncio.get_running_loop().create_server(server, sock=listener)
        try:
            yield account.lease
        finally:
            listening.close()
            await server.hang_up()
            await account.settle()

    def account(self, grant: Grant) -> Account:
        """For `call`, or for calls that a harness makes by itself and reports afterwards."""
        sanitiser = self._sanitisers.for_grant(grant)
        return Account(grant, self._prices, self._health, self._reservations, sanitiser, self._note)

    async def call(
        self, account: Account, endpoint: Endpoint, incoming: web.BaseRequest, request: ModelRequest
    ) -> web.StreamResponse:
        """Route, meter and relay one request. Raises `Refused`."""
        self._upstream = self._upstream or Upstream()
        shared = (self._upstream, self._health, self._signatures)
        return await Call(Errand(account, endpoint, incoming, request, *shared)).run()

    async def close(self) -> None:
        if self._upstream:
            await self._upstream.close()
            self._upstream = None
        await self._prices.close()


class _GrantServer(BoundedServer):
    def __init__(self, gateway: Gateway, account: Account) -> None:
        super().__init__(self._handle)
        self._account = account
        self._gateway = gateway
        self._turns = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._calls: set[asyncio.Task[Any]] = set()
        self._open = True

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if not self._open:
            self.drop(handler)

    async def hang_up(self) -> None:
        self._open = False
        for connection in self.connections:
            if connection.transport:
                connection.transport.abort()
        for call in self._calls:
            call.cancel()
        if self._calls:
            await asyncio.wait(self._calls)

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        api = self._account.grant.routes[0].api
        try:
            if not self._open:
                raise Refused(402, "This run has ended.")
            endpoint = find_endpoint(api, self._account.grant.token, incoming)
            call = asyncio.create_task(self._call(incoming, endpoint))
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)
            return await call
        except Refused as refused:
            return error_response(api, refused)

    async def _call(self, incoming: web.BaseRequest, endpoint: Endpoint) -> web.StreamResponse:
        # The body is read only in turn, which bounds the memory that a grant can take.
        async with self._turns:
            request = await self._read(incoming, endpoint)
            return await self._gateway.call(self._account, endpoint, incoming, request)

    async def _read(self, incoming: web.BaseRequest, endpoint: Endpoint) -> ModelRequest:
        try:
            return await read_request(incoming, endpoint)
        except ConnectionError as error:
            raise Refused(400, "The request was abandoned.") from error
        except Refused as refused:
            if endpoint.metered:
                self._account.lease.last_error = str(refused)
            raise
