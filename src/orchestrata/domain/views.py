"""The parameters and results of the methods that screens are drawn from."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from orchestrata.domain.events import Event
from orchestrata.domain.model_requests import Spent
from orchestrata.domain.records import Approval, Status, Task
from orchestrata.domain.requests import OneTask, Params
from orchestrata.domain.teams import Assignment, Column
from orchestrata.domain.usage import Usage

MAX_ROWS = 500
Limit = Annotated[int, Meta(ge=1, le=MAX_ROWS)]
Cursor = Annotated[int, Meta(ge=0, lt=2**53)]
Tone = Literal["idle", "working", "waiting", "good", "bad", "done"]
# In the order of their urgency: the first two hold up an agent.
NeedKind = Literal["approval", "question", "review", "plan", "spec", "stuck"]


class Offer(Struct, frozen=True):
    """Something that a person may do now: call `method` with `params`.

    What they type goes in the parameter that `text` names. It is optional unless `needs_text`.
    `confirm` is what to ask first, where a slip would cost something.
    """

    name: str
    label: str
    method: str
    params: dict[str, Any]
    text: str | None = None
    needs_text: bool = False
    confirm: str | None = None


class Row(Struct, frozen=True, kw_only=True):
    """A task in a list. `standing` is its status in words, and `tone` says how to colour that.

    `verified` is None while there is no work to judge.
    """

    id: str
    title: str
    status: Status
    standing: str
    tone: Tone
    verified: bool | None
    agent: str
    project: str
    project_root: str
    parent_id: str | None
    labels: tuple[str, ...]
    usage: Usage
    updated: str


class SearchTasks(Params, frozen=True):
    """`text` is a part of a title, id, agent or label. `before` is the last page's `next`."""

    text: Annotated[str, Meta(max_length=200)] = ""
    statuses: tuple[Status, ...] = ()
    project_root: str | None = None
    children: bool = False
    before: Cursor | None = None
    limit: Limit = 50


class TaskPage(Struct, frozen=True):
    """The newest first. `counts` has every match by status, whatever `statuses` were asked for.

    Following the events after `seq` misses no change to it.
    """

    rows: list[Row]
    counts: dict[Status, int]
    next: int | None
    seq: int


class Need(Struct, frozen=True, kw_only=True):
    """One thing that waits for a person. `texts` are the questions, or the reasons."""

    id: str
    kind: NeedKind
    task: Row
    texts: tuple[str, ...]
    approval: Approval | None = None
    actions: list[Offer]


class ListInbox(Params, frozen=True):
    project_root: str | None = None
    limit: Limit = 100


class Inbox(Struct, frozen=True):
    """The most urgent kind first, and within a kind the newest."""

    needs: list[Need]
    total: int
    seq: int


class Node(Struct, frozen=True, kw_only=True):
    """A descendant, or a roadmap's step. `task` is None for a step that has not started.

    `after` holds the nodes that it waits for, and `rank` the length of the longest such chain.
    """

    id: str
    parent: str
    title: str
    step: str | None
    task: Row | None
    after: tuple[str, ...] = ()
    rank: int = 0


class TaskView(Struct, frozen=True):
    """`tree` has each parent before its children. `actions` has the likeliest first."""

    task: Task
    row: Row
    needs: list[Need]
    actions: list[Offer]
    tree: list[Node]


class Card(Struct, frozen=True):
    """`moves` says what putting it in another column would do. Other columns refuse it."""

    task: Row
    assignments: tuple[Assignment, ...]
    actions: list[Offer]
    moves: dict[Column, Offer]


class Lane(Struct, frozen=True):
    """One column. Only a person takes a card out of a `gate`. `total` counts unlisted ones too."""

    column: Column
    title: str
    gate: bool
    cards: list[Card]
    total: int


class ListTimeline(OneTask, frozen=True):
    before: Cursor | None = None
    limit: Limit = 200


class Timeline(Struct, frozen=True):
    """A task's latest events, the oldest first. `more` says that there are earlier ones."""

    events: list[Event[dict[str, Any]]]
    more: bool


class AskSpending(Params, frozen=True):
    by: Literal["agent", "model", "project"] = "agent"
    days: Annotated[int, Meta(ge=1, le=366)] = 30


class Series(Struct, frozen=True):
    """`usd` and `tokens` have a figure for each day. Dollars are those that limits count."""

    name: str
    usd: list[float]
    tokens: list[int]
    total: Spent


class Spending(Struct, frozen=True):
    """The most expensive series is first."""

    days: list[str]
    series: list[Series]
    total: Spent
    today_usd: float
    usd_per_day: float


class Agents(Struct, frozen=True):
    """Those that a task may name. `problem` says why there is no `default`."""

    names: list[str]
    default: str | None
    problem: str | None
    checks: tuple[str, ...]
