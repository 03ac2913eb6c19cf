"""Keeps the screen up to date. Events fill the streams, and say when to ask the daemon again."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from orchestrata.cli.tui.frame import Frame
from orchestrata.client import DaemonLost
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import printable

# These change nothing but the stream.
_STREAM_ONLY = ("stage_progress", "tool_call", "tool_result", "stage_enter", "stage_exit")
_EVENTS_AT_ONCE = 50
_PAUSE_SECONDS = 0.05


class Following(Frame):
    def on_mount(self) -> None:
        self._follow_scope()
        for part, load in (
            ("inbox", lambda: self.inbox.load(self.client, self.root)),
            ("list", self._load_list),
            ("facts", self._load_facts),
            ("tab", self.detail.fill),
        ):
            self.run_worker(self._keep_fresh(part, load))

    async def on_unmount(self) -> None:
        await self.client.close()

    def action_scope(self) -> None:
        self.root = None if self.root or not self.session else self.session.project_root
        self.tasks.search(self.search.value)
        self.activity.clear()
        self._follow_scope()

    def _follow_scope(self) -> None:
        self.run_worker(self._follow(), group="events", exclusive=True)

    async def _follow(self) -> None:
        def connected(is_live: bool) -> None:
            self.is_live = is_live
            self.stale()
            self.draw_bars()

        try:
            async with self.client.subscribe(project=self.root, on_connection=connected) as stream:
                connected(True)
                async for event in stream:
                    self.activity.add([event])
                    if is_shown := event.task_id == self.detail.wanted:
                        self.detail.stream.add([event])
                    if event.kind not in _STREAM_ONLY:
                        self.stale(*(["list"] if event.kind == "usage" else ["list", "inbox"]))
                        if is_shown or (self.detail.view and self.detail.view.tree):
                            self.stale("facts")
                    # A flood is read without waiting, and keys must get their turn.
                    if event.seq % _EVENTS_AT_ONCE == 0:
                        await asyncio.sleep(0.001)
        except OrchestrataError as error:
            self.exit(return_code=1, message=printable(f"Error: {error}"))

    async def _keep_fresh(self, part: str, load: Callable[[], Awaitable[None]]) -> None:
        """One load serves any number of events, and takes at most half of the time.

        None is made while the daemon is away, as that would start one that the user has stopped.
        """
        while await self._stale[part].wait():
            self._stale[part].clear()
            started = time.monotonic()
            if self.is_live:
                with self.reporting(), contextlib.suppress(DaemonLost):
                    await load()
                self.arrange()
            await asyncio.sleep(max(_PAUSE_SECONDS, min(time.monotonic() - started, 1)))

    async def _load_list(self) -> None:
        if self.place == "tasks":
            await self.tasks.load(self.client, self.root)
        elif self.place == "board":
            await self.board.load(self.client)

    async def _load_facts(self) -> None:
        await self.detail.load()
        self.stale("tab")
