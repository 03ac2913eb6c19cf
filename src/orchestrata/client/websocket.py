"""The asyncio client's WebSocket."""

import asyncio
import contextlib
from ssl import SSLContext
from urllib.parse import urlsplit

import aiohttp
import msgspec

from orchestrata.client import DaemonLost, Message
from orchestrata.domain.errors import Forbidden, UsageError
from orchestrata.domain.remote import CLOSE_UNAUTHORISED

_CONNECT_SECONDS = 15
_CLOSING_SECONDS = 1
# Without it, a subscription would wait for ever on a network that has gone.
_HEARTBEAT_SECONDS = 60
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


async def connect(url: str, token: str, tls: SSLContext | None) -> "_Frames":
    parts = urlsplit(url)
    if parts.scheme != "wss" and not (parts.scheme == "ws" and parts.hostname in _LOOPBACK):
        raise UsageError(
            f"The token is not sent to {url}.", "Give a wss:// address, or ws:// on loopback."
        )
    async with contextlib.AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession())
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                socket = await session.ws_connect(
                    url,
                    headers={"Authorization": f"Bearer {token.strip()}"},
                    ssl=tls or True,
                    max_msg_size=0,
                    heartbeat=_HEARTBEAT_SECONDS,
                    timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSING_SECONDS),
                )
        except aiohttp.ClientSSLError as error:
            raise UsageError(f"{url} cannot be trusted: {error}.") from error
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, aiohttp.WSServerHandshakeError) and error.status in (401, 403):
                raise _refused() from None
            raise DaemonLost(
                f"Nothing answers at {url}.", "`orchestrata rpc status` gives the address."
            ) from error
        stack.push_async_callback(socket.close)
        return _Frames(socket, stack.pop_all())


def _refused() -> Forbidden:
    return Forbidden("The token was refused.", "Make one with `orchestrata token create`.")


class _Frames:
    def __init__(
        self, socket: aiohttp.ClientWebSocketResponse, closing: contextlib.AsyncExitStack
    ) -> None:
        self._socket = socket
        self._closing = closing

    async def send(self, message: bytes) -> None:
        try:
            await self._socket.send_frame(message, aiohttp.WSMsgType.TEXT)
        except ConnectionError as error:
            raise DaemonLost from error

    async def receive(self) -> Message:
        frame = await self._socket.receive()
        if frame.type is aiohttp.WSMsgType.TEXT:
            return msgspec.json.decode(frame.data, type=Message)
        raise _refused() if self._socket.close_code == CLOSE_UNAUTHORISED else DaemonLost()

    async def close(self) -> None:
        await self._closing.aclose()
