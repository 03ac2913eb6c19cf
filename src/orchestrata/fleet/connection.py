"""From the `redis` settings to a client."""

import logging
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlsplit

from coredis import ConnectionPool, Redis
from coredis.exceptions import AuthenticationError, RedisError
from coredis.retry import NoRetryPolicy
from msgspec import Struct

from orchestrata.config.fleet_values import REDIS_URL_CURE, without_password
from orchestrata.config.proxies import trusting_only
from orchestrata.config.settings import RedisSettings
from orchestrata.config.variables import VARIABLE, name_in, variable_of
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import expanded
from orchestrata.domain.text import one_line

T = TypeVar("T")

# What a call raises when Redis is down, out of reach or unwilling. A timeout is an `OSError`.
OUTAGES = (RedisError, OSError)

_CONNECT_SECONDS = 5

# It logs a traceback for a failure that it also raises, and even for a cancellation.
logging.getLogger("coredis").setLevel(logging.CRITICAL)


class Address(Struct, frozen=True):
    """`url` may hold a password, which its `repr` leaves out."""

    url: str
    ca_file: str | None = None

    def __repr__(self) -> str:
        return without_password(self.url)

    @property
    def password(self) -> str:
        return unquote(urlsplit(self.url).password or "")


def address_of(settings: RedisSettings, env: Mapping[str, str]) -> Address:
    """Raises a `UsageError` unless the settings, with their variables filled in, make a URL."""
    if settings.url is None:
        raise UsageError("No Redis is configured.", "Set `redis.url` in your config.yaml.")

    def value(name: str) -> str:
        if not (text := env.get(name, "").strip()):
            raise UsageError(f"`redis.url` needs ${name}, which is not set.", "Export it.")
        return text

    if whole := variable_of(settings.url):
        url = value(whole)
    else:
        login, at, rest = settings.url.rpartition("@")
        url = VARIABLE.sub(lambda found: quote(value(name_in(found)), safe=""), login)
        url += at + VARIABLE.sub(lambda found: value(name_in(found)), rest)
    if not _is_usable(url):
        raise UsageError("`redis.url` is not a usable Redis URL.", REDIS_URL_CURE)
    if settings.ca_file and not url.startswith("rediss://"):
        raise UsageError("`redis.ca_file` is set, but the URL asks for no TLS.", "Use rediss://.")
    return Address(url, settings.ca_file and expanded(settings.ca_file, env))


def client(address: Address, timeout_seconds: float = 10) -> Redis[str]:
    """Enter it with `async with`, and leave it in the same task. It connects at its first call.

    `timeout_seconds` bounds each reply, so a blocking read must be shorter. No call is repeated.
    Take a new one after a blocking read fails: each failure costs its pool one of 64 places.
    """
    connections = pool(address, timeout_seconds)
    return Redis(connection_pool=connections, decode_responses=True, retry_policy=NoRetryPolicy())


def pool(address: Address, timeout_seconds: float) -> ConnectionPool[Any]:
    # The library's own context for rediss:// checks no host name.
    is_tls = address.url.startswith("rediss://")
    context = trusting_only(address.ca_file, "redis.ca_file") if is_tls else None
    return ConnectionPool.from_url(
        address.url,
        decode_components=True,
        decode_responses=True,
        connect_timeout=min(_CONNECT_SECONDS, timeout_seconds),
        stream_timeout=timeout_seconds,
        ssl_context=context,
    )


async def once(address: Address, call: Callable[[Redis[str]], Awaitable[T]]) -> T:
    """For a caller that does not wait for the end of an outage, and gets it as an error."""
    async with client(address) as redis:
        try:
            return await call(redis)
        except OUTAGES as error:
            problem = trouble(address, error)
    # The client would wrap an error that is raised inside its block in a group.
    raise OrchestrataError(problem)


async def probe(redis: Redis[str]) -> None:
    """It writes, since a replica, or a Redis that is full, still answers a ping."""
    await redis.set("fleet.probe", "", px=1)


def trouble(address: Address, error: BaseException) -> str:
    """One of `OUTAGES`, or a group of them, as a sentence."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, AuthenticationError):
            return f"Redis at {address} refused the login. Check the password in `redis.url`."
        if isinstance(cause, ssl.SSLCertVerificationError):
            problem = cause.verify_message.rstrip(".")
            return f"Redis at {address} has a certificate that is not trusted: {problem}."
        error, cause = cause, cause.__cause__
    # A pipeline's error quotes the whole command, which differs each time and can be megabytes.
    said = str(error).rpartition(" of pipeline caused error: ")[2].rstrip(".")
    if said.startswith("OOM "):
        return f"Redis at {address} is full. Raise its `maxmemory`, or lower `redis.max_events`."
    return f"Redis at {address} cannot be used: {one_line(said, 300) or 'it does not answer'}."


def _is_usable(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if parts.scheme == "unix":
            return bool(parts.path)
        reachable = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    database = parts.path.strip("/")
    return bool(reachable) and (not database or database.isdecimal()) and not parts.query
