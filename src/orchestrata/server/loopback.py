"""What every HTTP listener on loopback shares: its port, its token, and who may call it."""

import hmac
import os
import secrets
import socket
from collections.abc import Mapping
from pathlib import Path

from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import UsageError
from orchestrata.egress.addresses import family_of

HOST = "127.0.0.1"
_SHORTEST_TOKEN = 32


def bound(port: int, what: str, cure: str, host: str = HOST) -> socket.socket:
    """A listening socket. `what` begins the error."""
    try:
        return socket.create_server((host, port), family=family_of(host))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UsageError(
            f"{what} cannot listen on port {port} of {host}: {reason}.", cure
        ) from None


def token_in(file: Path) -> str:
    """The token in the file. If it holds no usable one, a new one is written."""
    token = file.read_bytes().decode(errors="replace").strip() if file.exists() else ""
    if len(token) < _SHORTEST_TOKEN or not token.isascii():
        token = f"{file.stem}-{secrets.token_hex(24)}"
        write_private(file, f"{token}\n".encode())
    file.chmod(0o600)
    return token


def bearer_in(authorization: str) -> str:
    """The token in an `Authorization` header. Empty if that is of another scheme."""
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def refusal(headers: Mapping[str, str], port: int, token: str) -> tuple[int, str] | None:
    """The status and reason to refuse with, if any. A web page gives itself away by a header."""
    if headers.get("Host", "").lower() not in (f"{HOST}:{port}", f"localhost:{port}"):
        return 403, f"Call it as {HOST}:{port}."
    if "Origin" in headers:
        return 403, "It does not serve web pages."
    if not hmac.compare_digest(ascii(bearer_in(headers.get("Authorization", ""))), ascii(token)):
        return 401, "The token is missing or wrong."
    return None
