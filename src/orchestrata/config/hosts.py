"""Entries of the egress allowlist, and the one spelling that each host has."""

import ipaddress
import re
import socket
from collections.abc import Iterable

from msgspec import Struct

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

WEB_PORTS = (80, 443)
LOCALHOST = "localhost"

_AUTHORITY = re.compile(r"(\[[^\]]*\]|[^:\[\]]*)(?::([^:]*))?")
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_MAX_NAME = 253
_FORMS = "Write it like docs.example.com, *.example.com, example.com:8443 or [::1]:80."


class HostRule(Struct, frozen=True):
    """`host` is canonical, with no brackets. With no port, a rule covers 80 and 443."""

    host: str
    port: int | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    def covers(self, host: str, port: int) -> bool:
        """`*.example.com` covers the names below example.com, at any depth, but not itself."""
        if port not in (WEB_PORTS if self.port is None else (self.port,)):
            return False
        return host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host


def parse_host(text: str) -> HostRule:
    """Raises ValueError with the cause and the cure."""
    entry = text.strip()
    if "://" in entry:
        raise ValueError(f"{text!r} is a URL. Give only its host, such as docs.example.com.")
    if "/" in entry:
        raise ValueError(f"{text!r} has a path or a range. Give one host, with no slash.")
    if entry.partition(":")[0] in ("*", "*."):
        raise ValueError(f"{text!r} would allow every host. Name a domain, such as *.example.com.")
    host, port = split_authority(entry.removeprefix("*."))
    if entry.startswith("*."):
        if "." not in host or as_address(host):
            raise ValueError(
                f"{text!r} is not a wildcard under one domain. Write it like *.example.com."
            )
        return HostRule(f"*.{host}", port)
    if (address := as_address(host)) and (address.is_unspecified or address.is_multicast):
        raise ValueError(
            f"{text!r} is not the address of one machine. For this one, write localhost:PORT."
        )
    if port is None and is_loopback(host):
        raise ValueError(
            f"{text!r} is this machine, so it needs a port. Write it like {HostRule(host, 5432)}."
        )
    return HostRule(host, port)


def loopback_ports(rules: Iterable[HostRule]) -> dict[int, str]:
    """Each listed loopback port, with the address to dial. `localhost` stands for both families."""
    ports: dict[int, str] = {}
    for rule in rules:
        if rule.port is not None and is_loopback(rule.host):
            ports.setdefault(rule.port, rule.host)
    return ports


def split_authority(text: str) -> tuple[str, int | None]:
    """The canonical host and the port of `HOST` or `HOST:PORT`."""
    if not (parts := _AUTHORITY.fullmatch(text)):
        raise ValueError(f"{text!r} is not a host with an optional port. {_FORMS}")
    host, port = parts.groups()
    if port is not None and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise ValueError(f"{text!r} has a bad port. Give one number from 1 to 65535.")
    try:
        canonical = _ipv6(host[1:-1]) if host.startswith("[") else _name_or_ipv4(host)
    except (ValueError, OSError):
        raise ValueError(f"{text!r} is not a host name or an address. {_FORMS}") from None
    return canonical, None if port is None else int(port)


def as_address(host: str) -> Address | None:
    """None for a name. An IPv4 address mapped into IPv6 is that IPv4 address."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if address.version == 6 else address


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == LOCALHOST


def _ipv6(text: str) -> str:
    address = ipaddress.IPv6Address(text)
    if address.scope_id:
        raise ValueError(text)
    return str(address.ipv4_mapped or address)


def _name_or_ipv4(text: str) -> str:
    if not text.isascii():
        import idna

        text = idna.encode(text, uts46=True).decode()
    name = text.lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > _MAX_NAME or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError(text)
    # Resolvers read 127.1, 0x7f000001 and 2130706433 as addresses.
    return socket.inet_ntoa(socket.inet_aton(name)) if _NUMBER.fullmatch(labels[-1]) else name
