"""The user's own proxy. Its credentials are added here, on the host."""

import base64
import socket
import urllib.parse
from collections.abc import Mapping

import h11
from msgspec import Struct

from orchestrata.config.hosts import HostRule, split_authority
from orchestrata.config.proxies import proxy_for
from orchestrata.egress.peer import Headers, Peer


class Parent(Struct, frozen=True):
    host: str
    port: int
    credentials: Headers


def parent_for(env: Mapping[str, str], host: str, port: int, *, tunnel: bool) -> Parent | None:
    """Raises OSError for a setting that cannot be used, without repeating it: it may be secret."""
    named = proxy_for(env, host, port, secure=tunnel)
    return _parent(*named) if named else None


async def open_tunnel(connection: socket.socket, parent: Parent, host: str, port: int) -> bytes:
    """Returns what the far end has already said."""
    peer, target = Peer(connection, h11.CLIENT), str(HostRule(host, port)).encode()
    headers = [(b"Host", target), *parent.credentials]
    await peer.send(h11.Request(method="CONNECT", target=target, headers=headers))
    await peer.send(h11.EndOfMessage())
    while isinstance(response := await peer.next(), h11.InformationalResponse):
        pass
    if response.status_code >= 300:
        raise turned_away(response.status_code)
    return peer.unread


def turned_away(status: int) -> OSError:
    return OSError(f"your own proxy answered {status}")


def _parent(name: str, url: str) -> Parent:
    try:
        parts = urllib.parse.urlsplit(url)
        host, port = split_authority(parts.netloc.rpartition("@")[2])
    except ValueError:
        raise OSError(f"your {name} is not a URL like http://HOST:PORT") from None
    if parts.scheme != "http":
        raise OSError(f"your {name} must name an http:// proxy")
    credentials: Headers = []
    if parts.username is not None:
        pair = urllib.parse.unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        credentials = [(b"Proxy-Authorization", b"Basic " + base64.b64encode(pair))]
    return Parent(host, port or 80, credentials)
