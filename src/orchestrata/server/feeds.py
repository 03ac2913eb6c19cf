"""Feeds send the ledger's events to Redis, a collector or a graph server, if one is configured."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from orchestrata.config import fleet_values, graph_values, traces
from orchestrata.config.load import user_file
from orchestrata.config.settings import Settings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.extras import needing
from orchestrata.domain.requests import FeedStatus
from orchestrata.kernel.services import Services
from orchestrata.ledger.cursor import Cursor

# How long a daemon that is stopping waits for a healthy feed.
_GRACE_SECONDS = 2

log = logging.getLogger(__name__)


class Feed(NamedTuple):
    """`module` has `async def feed(services, cursor, target)`, which runs until it is cancelled.

    `target` says cheaply where the events go, or None if the feed is off. It raises an
    `OrchestrataError` if the environment lacks what the settings name.
    """

    extra: str
    module: str
    target: Callable[[Settings, Mapping[str, str]], object]


FEEDS: dict[str, Feed] = {
    "redis": Feed("fleet", "orchestrata.fleet.stream", fleet_values.stream_target),
    "traces": Feed("otlp", "orchestrata.export.traces.feed", traces.configured),
    "graph": Feed("memgraph", "orchestrata.export.graph.feed", graph_values.server_in),
}


class Feeds:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._cursors: dict[str, Cursor] = {}
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._wanted: set[str] = set()
        self._seen = b""
        self._closed = False

    def cursor(self, name: str) -> Cursor:
        if name not in self._cursors:
            self._cursors[name] = Cursor(self._services.ledger, name)
        return self._cursors[name]

    def offer(self, env: Mapping[str, str]) -> None:
        """Start, restart or stop each feed, to match the configuration and this environment."""
        # Whatever needs a broken configuration reports it.
        with contextlib.suppress(OrchestrataError, OSError):
            file = user_file(env)
            seen, self._seen = self._seen, file.read_bytes() if file.is_file() else b""
            if self._closed or (seen == self._seen and not self._wanted):
                return
            settings = self._services.own_configuration(env).settings
            for name, feed in FEEDS.items():
                try:
                    self._set_target(name, feed.target(settings, env))
                except OrchestrataError as error:
                    self._wanted.add(name)
                    if name not in self._running:
                        self.cursor(name).problem = str(error)

    def statuses(self) -> list[FeedStatus]:
        last, redact = self._services.ledger.last_seq(), self._services.redactor.redact
        return [
            FeedStatus(each.name, last - each.after, each.problem and redact(each.problem))
            for each in map(self.cursor, sorted(self._wanted))
        ]

    async def close(self) -> None:
        self._closed, deadline = True, time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline and any(
            each.behind and not each.problem for each in self.statuses()
        ):
            await asyncio.sleep(0.02)
        if tasks := [task for _, task in self._running.values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if self._cursors:
            await asyncio.wait([self._services.ledger.writer.write()])

    def _set_target(self, name: str, target: object) -> None:
        if running := self._running.get(name):
            if running[0] == target and not running[1].done():
                return
            self._running.pop(name)[1].cancel()
        self._wanted.discard(name)
        if target is not None:
            self._wanted.add(name)
            self._running[name] = target, asyncio.create_task(self._run(name, target))

    async def _run(self, name: str, target: object) -> None:
        feed, cursor = FEEDS[name], self.cursor(name)
        try:
            module = await asyncio.to_thread(needing, feed.extra, feed.module)
            cursor.problem = None
            await module.feed(self._services, cursor, target)
        except Exception as error:
            if cursor.problem != str(error):
                log.error("The feed `%s` stopped: %s", name, error)
            cursor.problem = str(error) or type(error).__name__


@functools.cache
def feeds_of(services: Services) -> Feeds:
    return Feeds(services)
