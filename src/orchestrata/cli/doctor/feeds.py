"""How far the daemon has got in feeding a collector, Redis or a graph server."""

import contextlib
import os
import time

from orchestrata.cli.doctor.findings import Finding
from orchestrata.client import Client
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.requests import FeedStatus, Params
from orchestrata.domain.text import counted

_PATIENCE_SECONDS = 5


def examine() -> list[Finding]:
    """A daemon that cannot be reached is reported with the configuration."""
    with contextlib.suppress(OrchestrataError):
        if client := Client.running(os.environ):
            with contextlib.closing(client):
                return [*map(_finding, _settled(client))]
    return []


def _settled(client: Client) -> list[FeedStatus]:
    """This very command may have started a feed again, which has yet to meet its trouble."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        feeds = client.call("feed.list", Params(), list[FeedStatus])
        if time.monotonic() > deadline or all(each.problem or not each.behind for each in feeds):
            return feeds
        time.sleep(0.1)


def _finding(feed: FeedStatus) -> Finding:
    subject = f"{feed.name} feed"
    if not (feed.problem or feed.behind):
        return Finding(subject, "ok", "it is up to date")
    behind = feed.behind and f"It is {counted(feed.behind, 'event')} behind, which delays no task."
    return Finding(subject, "note", "\n".join(each for each in (feed.problem, behind) if each))
