"""The inbox and the tasks. Each holds one page, however many there are."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from orchestrata.cli.tui import keys, looks
from orchestrata.client.aio import AsyncClient
from orchestrata.domain.views import Inbox, ListInbox, Need, Row, SearchTasks, TaskPage

_PAGE = 100


class Rows(OptionList):
    """The cursor stays on its task while others come and go."""

    BINDINGS: ClassVar[list[BindingType]] = keys.in_order(
        {"down,j": "cursor_down", "up,k": "cursor_up", "home": "first", "end": "last"}
        | {"pagedown": "page_down", "pageup": "page_up"}
    )

    class Stale(Message):
        """It needs loading again."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id, markup=False)
        self._shown: list[tuple[str, Content]] = []

    @property
    def task_id(self) -> str | None:
        return None if self.highlighted is None else self._shown[self.highlighted][0]

    def show(self, rows: Sequence[tuple[str, Content]], empty: str = "") -> None:
        is_same = len(rows) == len(self._shown) and all(
            new[0] == old[0] and new[1].is_same(old[1])
            for new, old in zip(rows, self._shown, strict=True)
        )
        if is_same and (rows or not empty):
            return
        task, place, top = self.task_id, self.highlighted or 0, self.scroll_y
        self._shown = list(rows)
        nothing = [Option(looks.plain(empty, looks.MUTED), disabled=True)] if empty else []
        self.set_options([Option(text) for _, text in rows] or nothing)
        self.scroll_y = top
        self.highlighted = min(place, len(rows) - 1) if rows else None
        self.point_at(task)

    def point_at(self, task_id: str | None) -> bool:
        names = [name for name, _ in self._shown]
        if task_id in names and task_id != self.task_id:
            self.highlighted = names.index(task_id)
        return task_id in names

    def action_cursor_down(self) -> None:
        if self.highlighted is not None:
            self.highlighted = min(self.highlighted + 1, len(self._shown) - 1)

    def action_cursor_up(self) -> None:
        if self.highlighted:
            self.highlighted -= 1


class InboxList(Rows):
    total = 0

    async def load(self, client: AsyncClient, root: str | None) -> None:
        inbox = await client.call("inbox.list", ListInbox(root, _PAGE), Inbox)
        self.total, listed = inbox.total, len(inbox.needs)
        rows = [(need.task.id, _entry(need.task, root, need)) for need in inbox.needs]
        self.show(rows, "Nothing waits for you.\nn starts a task.")
        self.border_subtitle = f"the first {listed} of {self.total:,}" * (self.total > listed)


class TaskList(Rows):
    """Going past either end turns the page."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._text = ""
        self._starts: list[int | None] = [None]
        self._next: int | None = None
        self._lands_on: int | None = None

    def search(self, text: str) -> None:
        self._text = text
        self._turn([None], 0)

    async def load(self, client: AsyncClient, root: str | None) -> None:
        text, starts = self._text, self._starts
        search = SearchTasks(text, (), root, bool(text), starts[-1], _PAGE)
        page = await client.call("task.search", search, TaskPage)
        if starts is not self._starts:
            return
        self._next = page.next
        empty = "No task matches." if text else "There are no tasks yet.\nn starts one."
        self.show([(row.id, _entry(row, root)) for row in page.rows], empty)
        if self._lands_on is not None and page.rows:
            self.highlighted = self._lands_on % len(page.rows)
        self._lands_on = None
        first, total = (len(starts) - 1) * _PAGE, sum(page.counts.values())
        shown = f"{first + 1:,} to {first + len(page.rows):,} of {total:,}"
        self.border_subtitle = shown * (total > _PAGE)

    def action_cursor_down(self) -> None:
        if self._next is not None and self.highlighted == self.option_count - 1:
            self._turn([*self._starts, self._next], 0)
        else:
            super().action_cursor_down()

    def action_cursor_up(self) -> None:
        if len(self._starts) > 1 and self.highlighted == 0 and self._lands_on is None:
            self._turn(self._starts[:-1], -1)
        else:
            super().action_cursor_up()

    def _turn(self, starts: list[int | None], lands_on: int) -> None:
        self._starts, self._next, self._lands_on = starts, None, lands_on
        self.post_message(self.Stale())


def _entry(row: Row, root: str | None, need: Need | None = None) -> Content:
    about = [looks.standing(row), None if root else row.project]
    if need and need.kind in ("question", "approval", "stuck") and need.texts:
        about.append(need.approval.action if need.approval else need.texts[0][:200])
    else:
        about += [looks.agent(row), looks.cost(row), looks.when(row.updated)]
    return Content.assemble(looks.sign(row), looks.title(row.title), "\n  ", looks.dotted(about))
