"""What keeps the daemon from going idle, and the events of its start and its stop."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any


class Activity:
    """`last` is when it was last in use, on the monotonic clock."""

    def __init__(self) -> None:
        self.connections = 0
        self.requests: set[asyncio.Task[Any]] = set()
        self.recovered = asyncio.Event()
        self.stopping = asyncio.Event()
        self.touch()

    def touch(self) -> None:
        self.last = time.monotonic()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self.connections += 1
        try:
            yield
        finally:
            self.connections -= 1
            self.touch()
