"""One client of the proxy. Each of its requests is checked before anything is dialled."""

import asyncio
import base64
import contextlib
import hmac
import re
import socket
from collections.abc import Callable
from http import HTTPStatus

import h11

from orchestrata.config.hosts import HostRule, split_authority
from orchestrata.egress import relay
from orchestrata.egress.chain import Parent, open_tunnel, parent_for
from orchestrata.egress.dial import Resolver, addresses_of, dial
from orchestrata.egress.exchange import exchange, onward
from orchestrata.egress.peer import MAX_HEAD_BYTES, Peer
from orchestrata.egress.policy import Decision, Policy, Refusal, Refused

HEAD_SECONDS = 60.0
# A model's unstreamed reply can be silent for ten minutes.
IDLE_SECONDS = 900.0
_LINGER_SECONDS = 2
_URL = re.compile(r"http://([^/?#]*)/?([^#]*)(?:#.*)?", re.IGNORECASE)


class ProxyConnection:
    def __init__(
        self,
        client: socket.socket,
        policy: Policy,
        refused: Callable[[Refusal], None],
        resolve: Resolver,
    ) -> None:
        self._client = Peer(client, h11.SERVER)
        self._policy = policy
        self._refused = refused
        self._resolve = resolve
        self._method = b""

    async def run(self) -> None:
        http = self._client.http
        while request := await self._next_request():
            await self._answer(request)
            if (http.our_state, http.their_state) != (h11.DONE, h11.DONE):
                break
            http.start_next_cycle()
        await self._linger()

    async def _next_request(self) -> h11.Request | None:
        self._method = b""
        try:
            async with asyncio.timeout(HEAD_SECONDS):
                event = await self._client.next()
        except h11.RemoteProtocolError as error:
            await self._fail(error.error_status_hint, "The proxy could not read this request.")
            return None
        return event if isinstance(event, h11.Request) else None

    async def _answer(self, request: h11.Request) -> None:
        self._method = request.method
        if not _has_password(request, self._policy.password):
            await self._fail(407, "This proxy serves only its own sandbox.")
            return
        try:
            host, port, path = _destination(request)
        except ValueError as error:
            await self._fail(400, str(error))
            return
        try:
            if path is None:
                await self._tunnel(host, port)
            else:
                await self._pass_on(request, host, port, path)
        except Refused as error:
            self._refused(error.refusal)
            await self._fail(403, str(error))
        except TimeoutError:
            await self._fail(504, f"{HostRule(host, port)} did not answer in time.")
        except OSError as error:
            cause = error.strerror or error
            await self._fail(502, f"{HostRule(host, port)} could not be reached: {cause}.")
        except h11.ProtocolError:
            await self._fail(502, f"The exchange with {HostRule(host, port)} was not valid HTTP.")

    async def _tunnel(self, host: str, port: int) -> None:
        server, parent = await self._connect(host, port, tunnel=True)
        with server:
            async with asyncio.timeout(HEAD_SECONDS):
                early = await open_tunnel(server, parent, host, port) if parent else b""
                await self._client.send(h11.Response(status_code=200, reason="OK", headers=[]))
                await relay.send(self._client.socket, early)
                await relay.send(server, self._client.unread)
            await relay.join(self._client.socket, server, IDLE_SECONDS)

    async def _pass_on(self, request: h11.Request, host: str, port: int, path: str) -> None:
        server, parent = await self._connect(host, port, tunnel=False)
        authority = str(HostRule(host, None if port == 80 else port))
        with server:
            async with relay.until_idle(IDLE_SECONDS) as progress:
                passed = onward(request, authority, path, parent)
                await exchange(self._client, server, passed, progress)

    async def _connect(
        self, host: str, port: int, *, tunnel: bool
    ) -> tuple[socket.socket, Parent | None]:
        decision = Decision(self._policy, host, port)
        decision.check_host()
        parent = parent_for(self._policy.env, host, port, tunnel=tunnel)
        if parent is None:
            return await dial(decision.usable(await addresses_of(host, self._resolve)), port), None
        # Behind a proxy, names often do not resolve. Those that do are held to the same rule.
        try:
            addresses = [] if decision.is_known else await addresses_of(host, self._resolve)
        except OSError:
            addresses = []
        for address in addresses:
            decision.usable([address])
        return await dial(await addresses_of(parent.host, self._resolve), parent.port), parent

    async def _fail(self, status: int, text: str) -> None:
        """Once a response has begun, all that can be done is to cut it short."""
        if self._client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        body = f"{text}\n".encode()
        headers = [
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
            *([("Proxy-Authenticate", 'Basic realm="sandbox"')] if status == 407 else []),
        ]
        head = h11.Response(status_code=status, reason=HTTPStatus(status).phrase, headers=headers)
        await self._client.send(head, h11.Data(b"" if self._method == b"HEAD" else body))

    async def _linger(self) -> None:
        """Drain the input. Closing with some unread would reset the socket, and lose our answer."""
        with contextlib.suppress(OSError):
            self._client.socket.shutdown(socket.SHUT_WR)
            async with asyncio.timeout(_LINGER_SECONDS):
                while await relay.receive(self._client.socket, MAX_HEAD_BYTES):
                    pass


def _has_password(request: h11.Request, password: str) -> bool:
    given = dict(request.headers).get(b"proxy-authorization", b"").rpartition(b" ")[2]
    return not password or hmac.compare_digest(given, base64.b64encode(f"run:{password}".encode()))


def _destination(request: h11.Request) -> tuple[str, int, str | None]:
    """The canonical host, the port, and the path of a request that is not for a tunnel."""
    target = request.target.decode()
    if request.method == b"CONNECT":
        host, port = split_authority(target)
        if port is None:
            raise ValueError("CONNECT needs a host and a port.")
        return host, port, None
    if not (url := _URL.fullmatch(target)):
        raise ValueError("This is a proxy. Ask it for a whole http:// URL, or use CONNECT.")
    host, port = split_authority(url[1])
    return host, port or 80, f"/{url[2]}"
