"""An HTTP server whose clients cannot use up the daemon's file descriptors."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from orchestrata.models import web

MAX_CONNECTIONS = 128

Answer = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class BoundedServer(web.Server):
    """Past the limit, the connection that has been idle longest goes, which may be the new one."""

    def __init__(self, answer: Answer, **options: Any) -> None:
        super().__init__(self._while_busy, access_log=None, **options)
        self._answer = answer
        self._idle: dict[web.RequestHandler, asyncio.Transport] = {}
        self._counted: set[web.RequestHandler] = set()

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._idle[handler] = transport
        self._counted.add(handler)
        if len(self._counted) > MAX_CONNECTIONS:
            self.drop(next(iter(self._idle)))

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._idle.pop(handler, None)
        self._counted.discard(handler)

    def drop(self, idle: web.RequestHandler) -> None:
        self._counted.discard(idle)
        if transport := self._idle.pop(idle, None):
            # aiohttp may have yet to start its handler, which fails if the connection is gone.
            asyncio.get_running_loop().call_soon(transport.abort)

    async def _while_busy(self, request: web.BaseRequest) -> web.StreamResponse:
        transport = self._idle.pop(request.protocol, None)
        try:
            return await self._answer(request)
        finally:
            if transport and request.protocol in self._counted:
                self._idle[request.protocol] = transport
