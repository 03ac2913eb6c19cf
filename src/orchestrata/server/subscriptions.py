"""Events for whoever asks, for as long as they stay. Each reads at its own pace."""

import asyncio
import collections
import itertools
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple

from orchestrata.config.spelling import suggest
from orchestrata.domain.batches import batches
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import PAYLOADS
from orchestrata.domain.remote import Subscribe, Subscribed
from orchestrata.ledger.ledger import EventRow, Ledger
from orchestrata.server import placing, selection
from orchestrata.server.caller import Caller

MAX_SUBSCRIPTIONS = 64

_PAGE = 200
# In a flood, all readers wake together this often, and each gets one message, not one an event.
_REST_SECONDS = 0.01
_RING_EVENTS, _RING_CHARS = 4096, 4 * 2**20
# Well below the 1 MiB at which many WebSocket clients give up.
_BATCH_CHARS = 128 * 1024


class Ring:
    """The latest events, read from the ledger once for all subscribers while there are any."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._rows: collections.deque[EventRow] = collections.deque()
        self._chars = 0
        self._last = ledger.last_seq()
        self._current_until: asyncio.Event | None = None

    def after(self, seq: int) -> list[EventRow] | None:
        """The next page, or None if that is older than the ring."""
        if seq >= self._last:
            self._fill()
        # Numbers have no gaps.
        if (behind := self._last - seq) > len(self._rows) or behind < 0:
            return None
        return [*itertools.islice(reversed(self._rows), behind)][: -_PAGE - 1 : -1]

    def _fill(self) -> None:
        committed = self._ledger.writer.committed
        if self._current_until is committed:
            return
        if (newest := self._ledger.last_seq()) - self._last > _RING_EVENTS:
            self._rows.clear()
            self._last, self._chars = newest, 0
        page = self._ledger.event_rows(self._last, _PAGE)
        self._current_until = committed if len(page) < _PAGE else None
        self._rows += page
        self._chars += sum(len(row.json) for row in page)
        self._last = page[-1].seq if page else self._last
        while len(self._rows) > _RING_EVENTS or self._chars > _RING_CHARS:
            self._chars -= len(self._rows.popleft().json)


_rings: weakref.WeakValueDictionary[Ledger, Ring] = weakref.WeakValueDictionary()
_numbers = itertools.count(1)


class _Filter(NamedTuple):
    task: str | None
    session: str | None
    kinds: frozenset[str]
    in_project: Callable[[str], bool] | None

    def matches(self, row: EventRow) -> bool:
        return (
            self.task in (None, row.task_id)
            and self.session in (None, row.session_id)
            and (not self.kinds or row.kind in self.kinds)
            and (self.in_project is None or self.in_project(row.session_id))
        )


def subscribe(caller: Caller, params: Subscribe) -> Subscribed:
    if len(caller.subscriptions) >= MAX_SUBSCRIPTIONS:
        raise UsageError(
            f"A connection can have {MAX_SUBSCRIPTIONS} subscriptions.", "End one, or widen one."
        )
    wanted, last = _filter(caller, params), caller.ledger.last_seq()
    # A number beyond the last event belongs to a ledger that has since been replaced.
    started = Subscribed(next(_numbers), last if params.after is None else min(params.after, last))
    if not caller.gone.is_set():
        sending = asyncio.create_task(_send(caller, wanted, started))
        caller.subscriptions[started.subscription] = sending
    return started


def unsubscribe(caller: Caller, subscription: int) -> bool:
    sending = caller.subscriptions.pop(subscription, None)
    return sending is not None and sending.cancel()


def _filter(caller: Caller, params: Subscribe) -> _Filter:
    ledger = caller.ledger
    for kind in params.kinds:
        if kind not in PAYLOADS:
            raise UsageError(f"No event is of the kind {kind!r}.", suggest(kind, tuple(PAYLOADS)))
    if params.session is not None and not ledger.session(params.session):
        raise UsageError(f"No session has the id {params.session!r}.", "`project.list` gives them.")
    project = None if params.project is None else placing.session_named(ledger, params.project)
    root = project and project.project_root
    known: dict[str, bool] = {}

    def in_project(session_id: str) -> bool:
        if session_id not in known:
            session = ledger.session(session_id)
            known[session_id] = session is not None and session.project_root == root
        return known[session_id]

    task = None if params.task is None else selection.named_task(caller, params.task).id
    return _Filter(
        task, params.session, frozenset(params.kinds), None if root is None else in_project
    )


async def _send(caller: Caller, wanted: _Filter, started: Subscribed) -> None:
    await caller.answered.wait()
    ledger, after = caller.ledger, started.after
    ring = _rings.get(ledger) or _rings.setdefault(ledger, Ring(ledger))
    while not caller.activity.stopping.is_set():
        committed = ledger.writer.committed
        if (page := ring.after(after)) is not None:
            reached = page[-1].seq if page else after
        else:
            last = ledger.last_seq()
            page = ledger.event_rows(after, _PAGE, task_id=wanted.task, session_id=wanted.session)
            reached = page[-1].seq if page else last
        if reached == after:
            await committed.wait()
            continue
        after = reached
        for batch in batches([row.json for row in page if wanted.matches(row)], len, _BATCH_CHARS):
            await caller.send_events(started.subscription, batch)
        rest = _REST_SECONDS - time.monotonic() % _REST_SECONDS
        await asyncio.sleep(0 if len(page) == _PAGE else rest)
