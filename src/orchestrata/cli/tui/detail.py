"""One task: its overview, its stream and its review."""

import asyncio
from typing import Literal, get_args

import msgspec
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import ContentSwitcher, Static

from orchestrata.cli.tui import looks, pages
from orchestrata.cli.tui.lines import Lines
from orchestrata.cli.tui.stream import Stream
from orchestrata.client.aio import AsyncClient
from orchestrata.domain.diffs import Diff, ShowDiff
from orchestrata.domain.events import decode_if_known
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import OneTask
from orchestrata.domain.views import MAX_ROWS, ListTimeline, Offer, TaskView

Tab = Literal["overview", "stream", "review"]
TABS: tuple[Tab, ...] = get_args(Tab)


class _Timeline(msgspec.Struct):
    events: list[msgspec.Raw]


class Detail(Vertical):
    """`wanted` is the task to show. `view` is what is on the screen, once that has come."""

    def __init__(self, client: AsyncClient) -> None:
        super().__init__()
        self.wanted: str | None = None
        self.view: TaskView | None = None
        self.card: Task | None = None
        self.tab: Tab = "overview"
        self.stream = Stream("stream")
        self.pages: dict[Tab, Lines] = {
            "overview": Lines("overview"),
            "stream": self.stream,
            "review": Lines("review"),
        }
        self._client = client
        self._diff: Diff | None = None
        self._has_history = False
        self._loading = asyncio.Lock()
        self._heading, self._tabs = Static(id="heading"), Static(id="tabs")
        self._switcher = ContentSwitcher(*self.pages.values(), initial="overview")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._tabs, self._switcher)

    @property
    def offers(self) -> list[Offer]:
        if self.view is None:
            return []
        asked = [need.actions for need in self.view.needs if need.approval]
        return [*(asked[-1] if asked else ()), *self.view.actions]

    @property
    def shown_commit(self) -> str | None:
        """The one whose diff the user can see."""
        return self._diff.commit if self._diff and self.tab == "review" and self.display else None

    def want(self, task_id: str | None) -> None:
        if task_id != self.wanted:
            self.wanted, self.view, self.card, self._diff = task_id, None, None, None
            self._has_history = False
            self.stream.clear()
            if task_id is None:
                self._draw(afresh=True)

    def turn_to(self, tab: Tab) -> None:
        had_focus = self.has_focus_within
        self.tab = self._switcher.current = tab
        if had_focus:
            self.pages[tab].focus()
        labels = (
            looks.button(Content(f" {each.title()} "), f"tab('{each}')").stylize(
                "bold on $panel" if each == tab else looks.MUTED
            )
            for each in TABS
        )
        self._tabs.update(Content(" ").join(labels) if self.view else "")

    async def load(self) -> None:
        """The facts, which the keys need even while this is out of sight."""
        async with self._loading:
            if (name := self.wanted) is None:
                return
            view = await self._client.call("task.show", OneTask(name), TaskView)
            card = None
            if view.task.column:
                card = await self._client.call("board.get", OneTask(name), Task)
            if name != self.wanted:
                return
            before, self.view, self.card = self.view, view, card
            if self._diff and self._diff.commit != view.task.commit:
                self._diff = None
            if before is None:
                self.turn_to(_first_tab(view))
            self._draw(afresh=before is None)

    async def fill(self) -> None:
        """What only the open tab needs."""
        view = self.view
        if view is None or not self.display:
            return
        name = view.task.id
        if self.tab == "stream" and not self._has_history:
            latest = ListTimeline(name, limit=MAX_ROWS)
            timeline = await self._client.call("timeline.list", latest, _Timeline)
            if name == self.wanted:
                self._has_history = True
                self.stream.add(filter(None, map(decode_if_known, timeline.events)))
        if self.tab == "review" and view.task.commit and self._diff is None:
            diff = await self._client.call("diff.show", ShowDiff(name), Diff)
            if self.view and (self.view.task.id, self.view.task.commit) == (name, diff.commit):
                self._diff = diff
                self._draw(afresh=True)

    async def show_more(self) -> None:
        """The next part of the first file that is not whole."""
        diff = self._diff
        for place, file in enumerate(diff.files if diff else ()):
            if file.more:
                rest = ShowDiff(self.wanted, file=place, start=len(file.lines))
                more = await self._client.call("diff.show", rest, Diff)
                if diff and diff is self._diff and more.commit == diff.commit:
                    file.lines, file.more = file.lines + more.files[0].lines, more.files[0].more
                    self._draw()
                return

    def _draw(self, afresh: bool = False) -> None:
        view = self.view
        self.pages["overview"].show(pages.overview(view, self.card) if view else (), afresh=afresh)
        self.pages["review"].show(pages.review(view, self._diff) if view else (), afresh=afresh)
        self._heading.update(_heading(view) if view else "")
        self.turn_to(self.tab)


def _first_tab(view: TaskView) -> Tab:
    if any(need.kind == "review" for need in view.needs):
        return "review"
    return "stream" if view.task.status in ACTIVE else "overview"


def _heading(view: TaskView) -> Content:
    row = view.row
    about = (
        looks.sign(row) + looks.standing(row),
        looks.agent(row),
        looks.cost(row),
        row.project,
        row.id,
    )
    return Content("\n").join([looks.title(row.title, "bold"), looks.dotted([*about, *row.labels])])
