"""JSON-RPC on a WebSocket, one message to a frame, and the pages that share its port."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.http import HttpProcessingError

from orchestrata.domain import remote
from orchestrata.domain.remote import Listen, Token
from orchestrata.domain.requests import MAX_REQUEST_BYTES
from orchestrata.domain.threads import first_of
from orchestrata.kernel.kernel import Kernel
from orchestrata.models.bounded_server import BoundedServer
from orchestrata.server.activity import Activity
from orchestrata.server.connection import Connection
from orchestrata.server.network import binding
from orchestrata.server.network.tokens import tokens_of, unauthorised
from orchestrata.server.web import pages, signing
from orchestrata.server.web.tickets import tickets_of

_CLOSING_SECONDS, _LINGER_SECONDS = 0.5, 2

log = logging.getLogger(__name__)
# Anyone can send a malformed request, and must not fill the log that way.
log.addFilter(
    lambda told: not (told.exc_info and isinstance(told.exc_info[1], HttpProcessingError))
)


@contextlib.asynccontextmanager
async def serving(kernel: Kernel, activity: Activity, listen: Listen) -> AsyncIterator[int]:
    tls = await asyncio.to_thread(binding.tls_of, listen)
    handler = _Handler(kernel, activity, listen)
    server = BoundedServer(handler.answer, logger=log)
    runner = web.ServerRunner(server, shutdown_timeout=_CLOSING_SECONDS)
    bound = binding.bound(listen)
    await runner.setup()
    try:
        await web.SockSite(runner, bound, ssl_context=tls).start()
        yield bound.getsockname()[1]
    finally:
        tickets_of(kernel.services).sign_all_out()
        handler.closing.set()
        await runner.cleanup()


class _Socket(web.WebSocketResponse):
    async def close(self, *, code: int = WSCloseCode.OK, **more: Any) -> bool:
        if code == WSCloseCode.MESSAGE_TOO_BIG:
            # Closing while the frame still arrives would reset the connection, and lose the code.
            await asyncio.sleep(_LINGER_SECONDS)
        return await super().close(code=code, **more)


class _Handler:
    def __init__(self, kernel: Kernel, activity: Activity, listen: Listen) -> None:
        self.closing = asyncio.Event()
        self._kernel = kernel
        self._activity = activity
        self._listen = listen
        self._tokens = tokens_of(kernel.services)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        host = request.headers.get("Host", "").lower()
        if not self._is_our_name(host):
            return _refusal(403, "Call it as localhost, or by its address.")
        if (
            request.method in ("GET", "HEAD")
            and request.path in pages.ROUTES
            and not _upgrades(request)
        ):
            return await pages.ROUTES[request.path](request)
        origin = request.headers.get("Origin")
        ours = f"{'https' if self._listen.cert else 'http'}://{host}"
        if origin is not None and origin.lower() not in (ours, *self._listen.origins):
            return _refusal(403, "It does not serve that site's pages.")
        if request.path == signing.PATH:
            return await signing.answer(self._kernel.services, request)
        if request.path not in (remote.RPC_PATH, "/"):
            return _refusal(404, f"The WebSocket is at {remote.RPC_PATH}.")
        return await self._upgrade(request)

    def _is_our_name(self, host: str) -> bool:
        """Another site's name may have been pointed at loopback. A certificate rules that out.

        The port may be any, as it is through a tunnel.
        """
        names = ("localhost", "127.0.0.1", "::1", self._listen.host)
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        return bool(self._listen.cert) or name.strip("[]") in names

    async def _upgrade(self, request: web.BaseRequest) -> web.StreamResponse:
        offered = [*map(str.strip, request.headers.get("Sec-WebSocket-Protocol", "").split(","))]
        if any(offered) and remote.SUBPROTOCOL not in offered:
            return _refusal(400, f"Offer the subprotocol {remote.SUBPROTOCOL}.")
        prefix = remote.TOKEN_SUBPROTOCOL
        secret = next((each[len(prefix) :] for each in offered if each.startswith(prefix)), None)
        if secret is not None:
            token = self._tokens.holder_of(secret)
        elif not (token := self._tokens.bearer_of(request.headers.get("Authorization", ""))):
            return _refusal(401, str(unauthorised()), {"WWW-Authenticate": "Bearer"})
        socket = _Socket(
            protocols=[remote.SUBPROTOCOL],
            compress=False,
            timeout=_CLOSING_SECONDS,
            max_msg_size=MAX_REQUEST_BYTES if token else 1,
        )
        await socket.prepare(request)
        # A page is never told a handshake's status, but does learn why its socket was closed.
        code = await self._converse(socket, token) if token else remote.CLOSE_UNAUTHORISED
        try:
            async with asyncio.timeout(2 * _CLOSING_SECONDS):
                await socket.close(code=code)
        except TimeoutError:
            if request.transport:
                request.transport.abort()
        return socket

    async def _converse(self, socket: web.WebSocketResponse, token: Token) -> int:
        """Returns the code to close with."""

        async def send(messages: list[bytes]) -> None:
            for message in messages:
                await socket.send_frame(message, WSMsgType.TEXT)

        async def read() -> None:
            async for frame in socket:
                if frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    await connection.take(frame.data)

        connection = Connection(self._kernel, self._activity, send, token)
        try:
            which, _ = await first_of(self._tokens.ended(token), read(), self.closing.wait())
        finally:
            connection.abandon()
        return remote.CLOSE_UNAUTHORISED if which == 0 else WSCloseCode.GOING_AWAY


def _upgrades(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


def _refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, text=f"{reason}\n", headers=headers)
