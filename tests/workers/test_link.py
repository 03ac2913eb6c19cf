"""Laws of a run's link, over a line that loses and repeats."""

import asyncio
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.fleet.wire.link import Link
from orchestrata.fleet.wire.sealing import Dropped, Half, Key

FLEET = Key(b"the fleet's key")


class Line:
    def __init__(self):
        self.readers, self.sent = {}, []

    def send(self, inbox, text):
        self.sent.append(text)


def keys(fence="attempt 1"):
    return Half().joined(Half().public, FLEET, fence)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([1, 50, 300_000]), max_size=14), st.integers())
def test_each_message_arrives_once_and_in_order(sizes, seed):
    async def exchange():
        chance, (down, up), ours, theirs = random.Random(seed), keys(), Line(), Line()
        sender, receiver = Link(ours, "", down, up, 3600), Link(theirs, "", up, down, 3600)
        messages = [b'"%d%s"' % (n, b"x" * size) for n, size in enumerate(sizes)]
        arrived, old = [], {ours: [], theirs: []}

        async def read():
            while True:
                arrived.append(bytes(await receiver.get()))

        reading = asyncio.create_task(read())
        for turn in range(len(messages) + 8):
            for message in messages[turn : turn + 1]:
                sender.put(message)
            is_bad = turn < len(messages) + 2
            for source, target, link in ((ours, theirs, sender), (theirs, ours, receiver)):
                await asyncio.sleep(0)
                link._beat()
                batch, source.sent = source.sent, []
                old[source] += batch
                for text in batch:
                    if not is_bad or chance.random() < 0.6:
                        target.readers[link.id](text)
                    if is_bad and chance.random() < 0.3:
                        target.readers[link.id](chance.choice(old[source]))
        reading.cancel()
        assert arrived == messages

    asyncio.run(exchange())


def test_only_the_two_ends_of_one_attempt_can_speak_in_it():
    coordinator, worker, bystander = Half(), Half(), Half()
    agreed = coordinator.joined(worker.public, FLEET, "attempt 1").to_coordinator
    honest = worker.joined(coordinator.public, FLEET, "attempt 1")
    assert agreed.open(honest.to_coordinator.seal("done"), str) == "done"
    for other in (
        worker.joined(coordinator.public, FLEET, "attempt 2").to_coordinator,
        bystander.joined(coordinator.public, FLEET, "attempt 1").to_coordinator,
        honest.to_worker,
        Key(b"the fleet's key"),
    ):
        other.id = agreed.id
        with pytest.raises(Dropped, match="false signature"):
            agreed.open(other.seal("done"), str)
