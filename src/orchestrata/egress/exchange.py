"""One plain HTTP request passed on, and its response passed back."""

import asyncio
import contextlib
import socket

import h11

from orchestrata.egress import relay
from orchestrata.egress.chain import Parent, turned_away
from orchestrata.egress.peer import Headers, Peer

_HOP_BY_HOP = frozenset(
    {b"connection", b"proxy-connection", b"keep-alive", b"te", b"trailer", b"upgrade"}
    | {b"proxy-authorization", b"proxy-authenticate", b"host"}
)
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
_NO_BODY = (204, 304)


def onward(request: h11.Request, authority: str, path: str, parent: Parent | None) -> h11.Request:
    """Whatever `Host` the client sent, the server sees the one that was checked."""
    headers = [(b"Host", authority.encode()), *_end_to_end(request), (b"Connection", b"close")]
    return h11.Request(
        method=request.method,
        target=f"http://{authority}{path}" if parent else path,
        headers=headers + parent.credentials if parent else headers,
    )


async def exchange(
    client: Peer, connection: socket.socket, request: h11.Request, progress: relay.Progress
) -> None:
    """The body goes up while the response comes down, since a server may answer early."""
    server = Peer(connection, h11.CLIENT)
    await server.send(request)
    upload = asyncio.create_task(_upload(client, server, progress))
    try:
        await _download(server, client, request.method, progress)
    finally:
        upload.cancel()
        await asyncio.wait([upload])


async def _upload(client: Peer, server: Peer, progress: relay.Progress) -> None:
    try:
        await _pass_body(client, server, progress)
    except (OSError, h11.ProtocolError):
        # The server must not wait for the rest.
        with contextlib.suppress(OSError):
            server.socket.shutdown(socket.SHUT_WR)


async def _download(server: Peer, client: Peer, method: bytes, progress: relay.Progress) -> None:
    while isinstance(head := await server.next(), h11.InformationalResponse):
        if client.http.their_http_version == b"1.1":
            await client.send(_passed_back(head))
    if head.status_code == 407:
        raise turned_away(407)
    response = _passed_back(head)
    await client.send(response)
    length = int(dict(response.headers).get(b"content-length", 0))
    if length and method != b"HEAD" and head.status_code not in _NO_BODY:
        await _pass_sized_body(server, client, length, progress)
    else:
        await _pass_body(server, client, progress)


async def _pass_body(source: Peer, sink: Peer, progress: relay.Progress) -> None:
    while isinstance(event := await source.next(), h11.Data):
        await sink.send(event)
        progress()
    await sink.send(h11.EndOfMessage())


async def _pass_sized_body(
    server: Peer, client: Peer, length: int, progress: relay.Progress
) -> None:
    """Past the parser, which only counts it: h11 takes any object with a length for the data."""
    early = server.unread[:length]
    await relay.send(client.socket, early)
    rest = await relay.pump(server.socket, client.socket, progress, length - len(early))
    sent = h11.Data(range(len(early) + rest))  # type: ignore[arg-type]
    client.http.send_with_data_passthrough(sent)
    await client.send(h11.EndOfMessage())


def _passed_back(
    head: h11.Response | h11.InformationalResponse,
) -> h11.Response | h11.InformationalResponse:
    return type(head)(status_code=head.status_code, reason=head.reason, headers=_end_to_end(head))


def _end_to_end(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    listed = b",".join(value for name, value in message.headers if name == b"connection")
    dropped = {word.strip() for word in listed.lower().split(b",")} - _FRAMING | _HOP_BY_HOP
    if b"transfer-encoding" in dict(message.headers):
        # With both, the next reader might end the message elsewhere than we did.
        dropped.add(b"content-length")
    return [pair for pair in message.headers.raw_items() if pair[0].lower() not in dropped]
