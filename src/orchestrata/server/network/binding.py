"""Where a listener may listen, and how it is named there."""

import ipaddress
import re
import socket
import ssl

from msgspec.structs import replace

from orchestrata.config.hosts import HostRule
from orchestrata.domain.errors import UsageError
from orchestrata.domain.remote import RPC_PATH, Listen
from orchestrata.server import loopback

_NAMES = {"websocket": "The WebSocket listener", "grpc": "The gRPC listener"}
_ORIGIN = r"[a-z][a-z0-9+.-]*://[^/\s*]+"


def checked(wanted: Listen) -> Listen:
    try:
        address = ipaddress.ip_address(loopback.HOST if wanted.host == "localhost" else wanted.host)
    except ValueError:
        raise UsageError(
            f"{wanted.host!r} is not an IP address.", "Give one of this machine's, or 0.0.0.0."
        ) from None
    if bool(wanted.cert) != bool(wanted.key):
        raise UsageError("A certificate goes with its key.", "Give both --cert and --key.")
    if not address.is_loopback and not wanted.cert:
        raise UsageError(
            f"On {address}, tokens would cross the network unencrypted.",
            "Give --cert and --key, or stay on loopback and use an SSH tunnel.",
        )
    origins = tuple(each.lower().removesuffix("/") for each in wanted.origins)
    for origin in origins:
        if not re.fullmatch(_ORIGIN, origin):
            raise UsageError(f"{origin!r} is not an origin.", "Write it as https://example.com.")
    if origins and wanted.transport == "grpc":
        raise UsageError("A web page cannot speak gRPC.", "Drop --origin.")
    return replace(wanted, host=str(address), origins=origins)


def tls_of(wanted: Listen) -> ssl.SSLContext | None:
    if not wanted.cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # With no password, OpenSSL would ask on the terminal for that of an encrypted key.
        context.load_cert_chain(wanted.cert, wanted.key, password="")
    except OSError as error:
        raise UsageError(
            f"{wanted.cert} and {wanted.key} cannot be used: {error.strerror}.",
            "Give a PEM certificate and its key, with no passphrase.",
        ) from None
    return context


def bound(wanted: Listen) -> socket.socket:
    what, cure = _NAMES[wanted.transport], "Choose another with --port."
    return loopback.bound(wanted.port or 0, what, cure, wanted.host)


def url_of(listen: Listen) -> str:
    where = str(HostRule(listen.host, listen.port))
    if listen.transport == "grpc":
        return where
    return f"{'wss' if listen.cert else 'ws'}://{where}{RPC_PATH}"
