"""What the daemon serves on the listeners of a sandbox. Leaving a context ends its connections."""

import socket
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from orchestrata.egress.dial import Resolver, addresses_of, dial, system_resolver
from orchestrata.egress.listening import Serving
from orchestrata.egress.policy import Policy, Refusal
from orchestrata.egress.relay import join


def serve_proxy(
    listener: socket.socket,
    policy: Policy,
    refused: Callable[[Refusal], None],
    resolve: Resolver = system_resolver,
) -> AbstractAsyncContextManager[None]:
    """An HTTP proxy for CONNECT and plain requests. `refused` hears of every refused request."""

    async def handle(client: socket.socket) -> None:
        # Most sandboxes never connect, and so never pay for the HTTP parser.
        from orchestrata.egress.conversation import ProxyConnection

        await ProxyConnection(client, policy, refused, resolve).run()

    return Serving(listener, handle)


def forward(listener: socket.socket, address: str, port: int) -> AbstractAsyncContextManager[None]:
    """Raw TCP to a port of the host's loopback. A database's connection may idle for ever."""

    async def handle(client: socket.socket) -> None:
        with await dial(await addresses_of(address, system_resolver), port) as server:
            await join(client, server, idle_seconds=None)

    return Serving(listener, handle)
