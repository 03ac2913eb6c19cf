"""From a host to its addresses, and from those to a connection."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import aiohappyeyeballs

from orchestrata.config.hosts import LOCALHOST, as_address
from orchestrata.egress import reserved
from orchestrata.egress.addresses import LOCAL_ADDRESSES, family_of

Resolver = Callable[[str], Awaitable[Sequence[str]]]

_RESOLVE_SECONDS = 15
_CONNECT_SECONDS = 30
_NEXT_ADDRESS_SECONDS = 0.25
# A look-up cannot be cancelled, so slow ones must not fill the pool that git runs in.
_lookups = ThreadPoolExecutor(8, "resolve")


async def system_resolver(name: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _lookups, socket.getaddrinfo, name, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return [str(address[0]) for *_, address in found]


async def addresses_of(host: str, resolve: Resolver) -> list[str]:
    """Canonical, and at least one. Raises OSError for a name that has none."""
    if host == LOCALHOST:
        return list(LOCAL_ADDRESSES)
    if as_address(host):
        return [host]
    async with asyncio.timeout(_RESOLVE_SECONDS):
        answers = await resolve(host)
    if found := [str(address) for address in map(as_address, answers) if address]:
        return found
    raise OSError("the name has no address")


async def dial(addresses: Sequence[str], port: int) -> socket.socket:
    """A connection to whichever of the addresses answers first."""
    if any(reserved.covers(address, port) for address in addresses):
        raise PermissionError(reserved.REASON)
    choices: list[aiohappyeyeballs.AddrInfoType] = [
        (family_of(address), socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port))
        for address in addresses
    ]
    async with asyncio.timeout(_CONNECT_SECONDS):
        return await aiohappyeyeballs.start_connection(
            choices, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS, socket_factory=_new_socket
        )


def prepared(connection: socket.socket) -> socket.socket:
    """For relaying: what arrives in small pieces must leave at once."""
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _new_socket(choice: aiohappyeyeballs.AddrInfoType) -> socket.socket:
    return prepared(socket.socket(*choice[:3]))
