"""The terminal interface with no terminal, on a user's real daemon."""

import asyncio
import contextlib
import sqlite3
import time

from textual import events
from textual.keys import _character_to_key

from orchestrata.cli.tui.app import Console
from orchestrata.client import Client


class Viewer:
    """It knows only what a person would: the keys, and the characters on the screen."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *texts, no=(), every=0.1):
        deadline = time.monotonic() + 60
        while True:
            screen = self.screen
            if all(text in screen for text in texts) and not any(text in screen for text in no):
                return screen
            assert time.monotonic() < deadline and self.app.is_running, screen
            await asyncio.sleep(every)

    def press(self, *keys):
        """As fast as a terminal can send them."""
        for key in keys:
            is_character = len(key) == 1
            name = _character_to_key(key) if is_character else key
            self.app.post_message(events.Key(name, key if is_character else None))

    async def click(self, text):
        lines = (await self.sees(text)).split("\n")
        y = next(number for number, line in enumerate(lines) if text in line)
        await self.pilot.click(offset=(lines[y].index(text), y))

    def paste(self, text):
        self.app.post_message(events.Paste(text))


@contextlib.asynccontextmanager
async def viewing(user, size=(120, 32)):
    with contextlib.closing(Client.open(str(user.repo), user.env)) as client:
        app = Console(str(user.repo), user.env, client.session, False)
    async with app.run_test(size=size, notifications=True) as pilot:
        viewer = Viewer(app, pilot)
        await viewer.sees("● live")
        yield viewer


def add_copies(user, count):
    """Of the ledger's first task, as landed ones: tsk_n1 is "Chore 1.", and so on."""
    changes = "'$.id', 'tsk_n' || i, '$.title', 'Chore ' || i || '.', '$.status', 'landed'"
    with contextlib.closing(sqlite3.connect(user.state / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(
            f"""
            WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < ?)
            INSERT INTO tasks SELECT 'tsk_n' || i, session_id, project_root, NULL, 'landed', NULL,
                json_set(record, {changes})
            FROM n, (SELECT * FROM tasks LIMIT 1)
            """,
            (count,),
        )
