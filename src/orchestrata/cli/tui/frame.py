"""The screen's layout and the way around it."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator, Mapping

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import ContentSwitcher, Input, Static

from orchestrata.cli.tui import keys, looks
from orchestrata.cli.tui.board import Board
from orchestrata.cli.tui.detail import TABS, Detail, Tab
from orchestrata.cli.tui.lists import InboxList, Rows, TaskList
from orchestrata.cli.tui.stream import Stream
from orchestrata.client.aio import AsyncClient
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Session
from orchestrata.domain.text import printable

_NARROW_COLUMNS = 100


class Frame(App[None]):
    """`opened` is true while one task has the whole width. `root` is None for every project."""

    CSS_PATH = "style.tcss"
    TITLE = "Orchestrata"
    AUTO_FOCUS = None

    def __init__(self, cwd: str, env: Mapping[str, str], session: Session | None, every: bool):
        super().__init__()
        self.connect = functools.partial(AsyncClient.local, cwd, env)
        self.client, self.session = self.connect(), session
        self.root = None if every or session is None else session.project_root
        self.place, self.opened, self.is_live = "inbox", False, False
        self.inbox, self.tasks, self.board = InboxList("inbox"), TaskList("tasks"), Board("board")
        self.activity, self.detail = Stream("activity", names_tasks=True), Detail(self.client)
        self.search = Input(placeholder="Search", max_length=200, compact=True, id="search")
        self.top, self.scope, self.offers, self.hints = (
            Static(id=name) for name in ("places", "scope", "offers", "hints")
        )
        self._places = ContentSwitcher(self.inbox, self.tasks, self.board, self.activity)
        self._side = Vertical(self.search, self._places, id="side")
        self._stale = {part: asyncio.Event() for part in ("inbox", "list", "facts", "tab")}
        for theme in (looks.DARK, looks.LIGHT):
            self.register_theme(theme)
        self.theme, self.animation_level = looks.DARK.name, "none"

    def compose(self) -> ComposeResult:
        yield Horizontal(self.top, self.scope, id="top")
        yield Horizontal(self._side, self.detail, id="body")
        yield Horizontal(self.offers, self.hints, id="bottom")

    def on_mount(self) -> None:
        self.action_go("inbox")

    def stale(self, *parts: str) -> None:
        for part in parts or self._stale:
            self._stale[part].set()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except OrchestrataError as error:
            self.notify(printable(str(error)), severity="error", markup=False)

    @property
    def rows(self) -> Rows | None:
        lists = {"inbox": self.inbox, "tasks": self.tasks, "board": self.board.lane}
        return lists.get(self.place)

    def arrange(self) -> None:
        """Bring the panes and the bars into line with where the user is."""
        is_list = self.place in ("inbox", "tasks")
        is_split = is_list and not self.opened and self.size.width >= _NARROW_COLUMNS
        if not self.opened:
            self._want(self.rows.task_id if self.rows else None)
        is_split = is_split and self.detail.wanted is not None
        if self.detail.display != (self.opened or is_split):
            self.detail.display = self.opened or is_split
            self.stale("tab")
        self._side.display = not self.opened
        self._side.set_class(is_split, "-split")
        self.search.display = self.place == "tasks" and bool(
            self.search.value or self.search.screen.focused is self.search
        )
        self.draw_bars()

    def draw_bars(self) -> None:
        names: list[Content] = [looks.plain("Orchestrata ", "bold")]
        for number, place in enumerate(keys.PLACES, 1):
            count = f" {self.inbox.total:,}" * (place == "inbox" and self.inbox.total > 0)
            style = "bold" if place == self.place else looks.MUTED
            label = (
                (f" {number} ", looks.MUTED),
                (place.title(), style),
                (count, looks.WAITING),
                " ",
            )
            name = looks.button(Content.assemble(*label), f"go('{place}')")
            names.append(name.stylize("on $panel") if place == self.place else name)
        self.top.update(Content(" ").join(names))
        is_own = self.session and (self.root or self.place == "board")
        project = self.session.project if self.session and is_own else "all projects"
        link = ("● live", looks.GOOD) if self.is_live else ("○ waiting for the daemon", looks.BAD)
        self.scope.update(looks.dotted([project, looks.plain(*link)]))

    def open_task(self, task_id: str) -> None:
        self.opened = True
        self._want(task_id)
        self.arrange()
        self.detail.screen.set_focus(self.detail.pages[self.detail.tab])

    def action_go(self, place: str) -> None:
        if place == "board" and self.session is None:
            self.notify("A board belongs to a project. Start this in one's folder.")
            return
        self.place = self._places.current = place
        self.opened = False
        self.arrange()
        self.search.screen.set_focus(self.rows or self.activity)
        self.stale("list")

    async def action_back(self) -> None:
        if not self.opened:
            self.search.value = ""
        self.action_go(self.place)

    def action_tab(self, tab: Tab) -> None:
        self.detail.turn_to(tab)
        self.stale("tab")

    def action_sideways(self, step: int) -> None:
        if self.detail.display:
            self.action_tab(TABS[(TABS.index(self.detail.tab) + step) % len(TABS)])
        elif self.place == "board":
            self.board.step(step)

    def action_search(self) -> None:
        self.action_go("tasks")
        self.search.display = True
        self.search.screen.set_focus(self.search)

    def action_light(self) -> None:
        self.theme = (looks.LIGHT if self.current_theme.dark else looks.DARK).name

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            if self.focused is self.search:
                self.screen.set_focus(self.tasks)
            await self.run_action(action)

    def on_resize(self) -> None:
        self.call_later(self.arrange)

    def on_descendant_focus(self) -> None:
        self.call_later(self.arrange)

    def on_option_list_option_highlighted(self) -> None:
        self.arrange()

    def on_option_list_option_selected(self, event: Rows.OptionSelected) -> None:
        if isinstance(rows := event.option_list, Rows) and rows.task_id:
            self.open_task(rows.task_id)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self.search:
            self.tasks.search(event.value)

    def on_input_submitted(self) -> None:
        self.tasks.focus()

    def on_rows_stale(self) -> None:
        self.stale("list")

    def _want(self, task_id: str | None) -> None:
        if task_id != self.detail.wanted:
            self.detail.want(task_id)
            self.stale("facts")
