"""One run's messages: each arrives once and in order, whatever Redis loses or repeats.

It is also the run's lease. Either side that hears nothing for that long gives the run up.
"""

import asyncio
import itertools
import math
from collections import deque
from typing import Any

from msgspec import Raw, Struct

from orchestrata.config.units import format_duration
from orchestrata.fleet.wire.fleet import beat_of
from orchestrata.fleet.wire.post import Post
from orchestrata.fleet.wire.sealing import Key

MAX_MESSAGE_BYTES = 16 * 2**20
# How much may be under way at once, which bounds what a run keeps in Redis.
_WINDOW_BYTES = 2 * 2**20
_FRAME_BYTES = 256 * 1024


async def wait_for_any(*futures: asyncio.Future[Any], timeout: float | None = None) -> None:
    """None of them is cancelled, however this ends."""
    await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)


class _Frame(Struct):
    """Messages, numbered from `first`. With none, it is a heartbeat.

    `taken` counts the other side's messages that the sender has dealt with. `missing` asks for them
    again from that number on.
    """

    number: int
    first: int
    messages: list[Raw]
    taken: int
    missing: int | None = None
    closed: bool = False


class Link:
    """`ended` gives the reason, once it is over."""

    def __init__(self, post: Post, inbox: str, sending: Key, receiving: Key, lease: float) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._loop.create_future()
        self.id = receiving.id
        self.has_heard = False
        self._post, self._inbox, self._lease = post, inbox, lease
        self._sending, self._receiving = sending, receiving
        self._numbers = itertools.count(1)
        # Ours are kept until the other side has taken them. `_kept_from` numbers the first.
        self._kept: deque[bytes] = deque()
        self._kept_bytes = self._kept_from = self._sent = self._under_way = 0
        self._has_room = asyncio.Event()
        self._is_due = False
        # Theirs wait here until `get` takes them.
        self._arrived: asyncio.Queue[Raw] = asyncio.Queue()
        self._heard = self._received = self._taken = self._unread_bytes = self._untold_bytes = 0
        self._has_gap = False
        self._silent_beats = 0
        post.readers[self.id] = self._read
        self._timer = self._loop.call_later(beat_of(lease), self._beat)

    def put(self, message: bytes) -> None:
        if self.ended.done():
            return
        self._kept.append(message)
        self._kept_bytes += len(message)
        if not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._flush)

    async def drained(self) -> None:
        """Wait while the other side is far behind."""
        while self._kept_bytes > _WINDOW_BYTES and not self.ended.done():
            self._has_room.clear()
            await self._has_room.wait()

    async def get(self) -> Raw:
        message = await self._arrived.get()
        self._taken += 1
        self._unread_bytes -= len(message)
        self._untold_bytes += len(message)
        if self._untold_bytes > _FRAME_BYTES:
            self._send([])
        return message

    def close(self, reason: str = "ended the run") -> None:
        """`reason` follows the other side's name."""
        if not self.ended.done():
            self._send([], closed=True)
            self.ended.set_result(reason)
            self._timer.cancel()
            self._has_room.set()
            del self._post.readers[self.id]

    def _beat(self) -> None:
        # Beats are counted, and not seconds, so that a stall of this machine's is not the other's.
        self._silent_beats += 1
        if self._silent_beats > math.ceil(self._lease / beat_of(self._lease)):
            self.close(f"was not heard from for {format_duration(self._lease)}")
            return
        self._send([], missing=self._received if self._has_gap else None)
        self._has_gap = False
        self._timer = self._loop.call_later(beat_of(self._lease), self._beat)

    def _flush(self) -> None:
        self._is_due = False
        batch: list[Raw] = []
        size = 0
        for message in itertools.islice(self._kept, self._sent - self._kept_from, None):
            if self._under_way >= _WINDOW_BYTES:
                break
            batch.append(Raw(message))
            size += len(message)
            self._under_way += len(message)
            if size >= _FRAME_BYTES:
                self._send(batch)
                batch, size = [], 0
        if batch:
            self._send(batch)

    def _send(self, batch: list[Raw], missing: int | None = None, closed: bool = False) -> None:
        if not self.ended.done():
            frame = _Frame(next(self._numbers), self._sent, batch, self._taken, missing, closed)
            self._post.send(self._inbox, self._sending.seal(frame))
        self._sent += len(batch)
        self._untold_bytes = 0

    def _read(self, text: str) -> None:
        frame: _Frame = self._receiving.open(text, _Frame, 2 * MAX_MESSAGE_BYTES)
        if frame.number <= self._heard:
            return
        self._heard, self._silent_beats, self.has_heard = frame.number, 0, True
        if frame.closed:
            self.close()
            return
        self._has_gap = frame.first > self._received or self._unread_bytes > 2 * MAX_MESSAGE_BYTES
        for message in () if self._has_gap else frame.messages[self._received - frame.first :]:
            self._received += 1
            self._unread_bytes += len(message)
            self._arrived.put_nowait(message)
        self._let_go(frame)

    def _let_go(self, frame: _Frame) -> None:
        """What the other side has taken makes room for more."""
        while self._kept and self._kept_from < frame.taken:
            self._kept_bytes -= len(self._kept.popleft())
            self._kept_from += 1
        wanted = self._sent if frame.missing is None else min(frame.missing, self._sent)
        self._sent = max(wanted, self._kept_from)
        self._under_way = sum(map(len, itertools.islice(self._kept, self._sent - self._kept_from)))
        self._has_room.set()
        self._flush()
