"""The board, column by column."""

from orchestrata.domain.records import Task
from orchestrata.domain.teams import COLUMNS, Column
from orchestrata.domain.views import Card, Lane
from orchestrata.server.views.offers import moves_for, offers_for
from orchestrata.server.views.rows import row_of, title_of

_GATES: tuple[Column, ...] = ("spec_review", "human_review")
_DONE_SHOWN = 50


def lanes_of(cards: list[Task]) -> list[Lane]:
    return [_lane(column, [card for card in cards if card.column == column]) for column in COLUMNS]


def _lane(column: Column, cards: list[Task]) -> Lane:
    shown = cards
    if column == "done":
        shown = sorted(cards, key=lambda card: card.updated, reverse=True)[:_DONE_SHOWN]
    views = [Card(row_of(c), c.assignments, offers_for(c), moves_for(c)) for c in shown]
    return Lane(column, title_of(column), column in _GATES, views, len(cards))
