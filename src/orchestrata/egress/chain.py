"""The user's own proxy. Its credentials are added here, on the host."""

import base64
import contextlib
import ipaddress
import socket
import urllib.parse
import urllib.request
from collections.abc import Mapping

import h11
from msgspec import Struct

from orchestrata.config.hosts import HostRule, as_address, is_loopback, split_authority
from orchestrata.egress.peer import Headers, Peer


class Parent(Struct, frozen=True):
    host: str
    port: int
    credentials: Headers


def parent_for(env: Mapping[str, str], host: str, port: int, *, tunnel: bool) -> Parent | None:
    """Raises OSError for a setting that cannot be used, without repeating it: it may be secret."""
    for name in ("https_proxy" if tunnel else "http_proxy", "all_proxy"):
        if url := _variable(env, name):
            direct = is_loopback(host) or _excepted(_variable(env, "no_proxy"), host, port)
            return None if direct else _parent(name, url)
    return None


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


def _variable(env: Mapping[str, str], name: str) -> str:
    return env.get(name, env.get(name.upper(), "")).strip()


def _excepted(no_proxy: str, host: str, port: int) -> bool:
    entries = [entry.removeprefix("*.") for entry in no_proxy.replace(",", " ").split()]
    if "*" in entries:
        return True
    if address := as_address(host):
        for entry in entries:
            with contextlib.suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
    bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
    return bool(bypass(str(HostRule(host, port)), {"no": ",".join(entries)}))


def _parent(name: str, url: str) -> Parent:
    try:
        parts = urllib.parse.urlsplit(url if "://" in url else f"http://{url}")
        host, port = split_authority(parts.netloc.rpartition("@")[2])
    except ValueError:
        raise OSError(f"your {name.upper()} is not a URL like http://HOST:PORT") from None
    if parts.scheme != "http":
        raise OSError(f"your {name.upper()} must name an http:// proxy")
    credentials: Headers = []
    if parts.username is not None:
        pair = urllib.parse.unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        credentials = [(b"Proxy-Authorization", b"Basic " + base64.b64encode(pair))]
    return Parent(host, port or 80, credentials)
