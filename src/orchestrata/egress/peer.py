"""One end of an HTTP/1.1 connection, as events."""

import socket
from typing import Any

import h11

from orchestrata.egress import relay

MAX_HEAD_BYTES = 64 * 1024
_READ_BYTES = 64 * 1024

Headers = list[tuple[bytes, bytes]]


class Peer:
    """`role` is ours: `h11.SERVER` towards the sandbox, `h11.CLIENT` towards the network."""

    def __init__(self, connection: socket.socket, role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.socket = connection
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEAD_BYTES)

    async def next(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await relay.receive(self.socket, _READ_BYTES))
        return event

    async def send(self, *events: h11.Event) -> None:
        await relay.send(self.socket, b"".join(self.http.send(each) or b"" for each in events))

    @property
    def unread(self) -> bytes:
        """What arrived after the last event."""
        return self.http.trailing_data[0]
