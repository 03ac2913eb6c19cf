"""The board: a list for each column, in two rows unless all eight fit in one."""

from textual.app import ComposeResult
from textual.containers import Grid
from textual.content import Content

from orchestrata.cli.tui import looks
from orchestrata.cli.tui.lists import Rows
from orchestrata.client.aio import AsyncClient
from orchestrata.domain.requests import Params
from orchestrata.domain.teams import COLUMNS, Column
from orchestrata.domain.views import Card, Lane, Offer

_LANE_COLUMNS = 24


class Board(Grid):
    """The cursor goes with its card. `followed` is one to go to as soon as it is listed."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lanes = {column: Rows(column) for column in COLUMNS}
        self.column: Column = "ideas"
        self.followed: str | None = None
        self._cards: dict[str | None, Card] = {}

    def compose(self) -> ComposeResult:
        yield from self.lanes.values()

    @property
    def lane(self) -> Rows:
        return self.lanes[self.column]

    @property
    def moves(self) -> dict[Column, Offer]:
        card = self._cards.get(self.lane.task_id)
        return {to: card.moves[to] for to in COLUMNS if card and to in card.moves}

    def move_by(self, step: int) -> Offer | None:
        """To the nearest column on that side that would take the card."""
        here = COLUMNS.index(self.column)
        side = [to for to in self.moves if (COLUMNS.index(to) - here) * step > 0]
        return self.moves[side[0 if step > 0 else -1]] if side else None

    def step(self, step: int) -> None:
        """To the next column on that side that has cards."""
        for column in COLUMNS[COLUMNS.index(self.column) :: step][1:]:
            if self.lanes[column].task_id:
                self.column = column
                self.screen.set_focus(self.lane)
                return

    def on_resize(self) -> None:
        self.set_class(self.size.width >= _LANE_COLUMNS * len(COLUMNS), "-one-row")

    def on_descendant_focus(self) -> None:
        self.column = next((c for c, lane in self.lanes.items() if lane.has_focus), self.column)

    async def load(self, client: AsyncClient) -> None:
        lanes = await client.call("board.show", Params(), list[Lane])
        task, self.followed = self.followed or self.lane.task_id, None
        self._cards = {card.task.id: card for lane in lanes for card in lane.cards}
        for lane in lanes:
            rows = self.lanes[lane.column]
            rows.show([(card.task.id, _entry(card, lane)) for card in lane.cards])
            count = looks.plain(f" {lane.total:,}" * bool(lane.total), looks.MUTED)
            rows.border_title = Content.assemble(lane.title, count)
            rows.border_subtitle = "your gate" * lane.gate
            rows.set_class(not lane.cards, "-empty")
        with_cards = [lane.column for lane in lanes if lane.cards]
        holding = [column for column in with_cards if self.lanes[column].point_at(task)]
        self.column = (holding or with_cards or [self.column])[0]
        if self.has_focus_within:
            self.lane.focus()


def _entry(card: Card, lane: Lane) -> Content:
    row = card.task
    agents = ", ".join(dict.fromkeys(each.agent for each in card.assignments))
    standing = looks.standing(row) if row.standing != lane.title else None
    about = looks.dotted([standing, agents or row.id, looks.cost(row)])
    return Content.assemble(looks.title(row.title), "\n", looks.sign(row), about)
