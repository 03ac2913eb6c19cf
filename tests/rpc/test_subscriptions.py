"""However events and readers are interleaved, each reader gets its own once and in order."""

import asyncio
import json
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.domain.events import Event, Progress
from orchestrata.domain.records import Session
from orchestrata.domain.remote import Subscribe
from orchestrata.ledger.ledger import Ledger
from orchestrata.redaction.redactor import Redactor
from orchestrata.server import subscriptions
from orchestrata.server.activity import Activity
from orchestrata.server.caller import Caller

SESSIONS = [Session(f"ses_{n}", f"p{n // 2}", f"/p{n // 2}", f"/c{n}") for n in range(3)]
FILTERS = [({}, {0, 1, 2}), ({"session": "ses_1"}, {1}), ({"project": "p0"}, {0, 1})]
STEPS = st.one_of(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from((1, 900))), min_size=1, max_size=14),
    st.tuples(st.sampled_from(FILTERS), st.none() | st.integers(0, 40)),
    st.integers(0, 5),
)


class Reader:
    def __init__(self, ledger, activity, wanted, after):
        filters, self.sessions = wanted
        self.got, self.reading = [], asyncio.Event()
        self.reading.set()
        kernel = SimpleNamespace(services=SimpleNamespace(ledger=ledger))
        self.caller = Caller(kernel, activity, self.take)
        self.caller.answered.set()
        self.after = subscriptions.subscribe(self.caller, Subscribe(after=after, **filters)).after

    async def take(self, subscription, events):
        self.got += [json.loads(each)["seq"] for each in events]
        await self.reading.wait()


def event(session, size):
    names = dict.fromkeys(("ts", "project", "task_id", "run_id", "volk", "driver"), "x")
    kind = {"stage": "execute", "kind": Progress.kind}
    return Event(session_id=SESSIONS[session].id, payload=Progress("x" * size), **names, **kind)


async def play(ledger, steps):
    """A step writes events, adds a reader, or makes a reader stall or go on."""
    activity, readers, written = Activity(), [], []
    await ledger.writer.write(*SESSIONS)
    for step in [(FILTERS[0], None), *steps]:
        if isinstance(step, list):
            written += [session for session, _ in step]
            await ledger.writer.write(*(event(*each) for each in step))
        elif isinstance(step, tuple):
            readers.append(reader := Reader(ledger, activity, *step))
            assert reader.after == min(len(written), 99_999 if step[1] is None else step[1])
        else:
            reading = readers[step % len(readers)].reading
            reading.clear() if reading.is_set() else reading.set()
    for reader in readers:
        reader.reading.set()
    for _ in range(2 * len(written) + 10):
        await asyncio.sleep(0)
    for reader in readers:
        mine = [seq for seq, session in enumerate(written, 1) if session in reader.sessions]
        assert reader.got == [seq for seq in mine if seq > reader.after]
        reader.caller.leave()
    await ledger.close()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(STEPS, min_size=8, max_size=25))
def test_each_reader_gets_just_its_events_from_the_ring_or_the_ledger(steps):
    small = {"_PAGE": 3, "_RING_EVENTS": 8, "_RING_CHARS": 3000, "_BATCH_CHARS": 1000}
    small["_REST_SECONDS"] = 1e-9
    with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(subscriptions, **small):
        asyncio.run(play(Ledger(Path(folder, "ledger"), Redactor()), steps))
