import contextlib
import json

import pytest
from models.rig import Rig
from models.samples import CHAT
from sanitiser.streams import STREAMS

from orchestrata.config.settings import Provider
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Grant, Route

EMAIL = "ada@acme.io"


@pytest.fixture
async def connect():
    async with contextlib.AsyncExitStack() as stack:
        gateway = Gateway()
        stack.push_async_callback(gateway.close)

        async def connected(owner, **options):
            rig = Rig(CHAT)
            url = await rig.provide(stack)
            route = Route("acme", Provider("openai", url, free=True), None, model="m")
            await rig.connect(stack, gateway, Grant(owner, (route,), rig.budget, **options))
            return rig

        yield connected


async def test_a_reply_is_restored_only_for_the_grant_whose_request_held_the_value(connect):
    ours, theirs, stream = await connect("one"), await connect("two"), STREAMS["chat text"]
    await ours.call({"messages": [{"content": EMAIL}]}, headers={"x-codex-turn-metadata": EMAIL})
    name = ours.received[0].body["messages"][0]["content"]
    assert name.startswith("EMAIL_") and ours.received[0].headers["x-codex-turn-metadata"] == name

    for rig, expected in ((ours, EMAIL), (theirs, name)):
        data = stream.sse([name[:3], name[3:]])
        rig.stream(*(data[start : start + 7] for start in range(0, len(data), 7)))
        reply = await rig.call({"messages": [{"content": f"bob@acme.io wants {name}"}]})
        assert "".join(stream.pieces(reply.data)) == expected


async def test_the_clients_of_a_lasting_grant_do_not_get_each_others_values(connect):
    rig, stream = await connect("freeauto", lasting=True), STREAMS["chat text"]
    await rig.call({"messages": [{"content": EMAIL}]})
    name = rig.received[0].body["messages"][0]["content"]
    rig.stream(stream.sse([name]))
    reply = await rig.call({"messages": [{"content": f"Repeat {name}"}]})
    assert "".join(stream.pieces(reply.data)) == name


async def test_a_request_that_cannot_be_sanitised_is_not_sent(connect):
    rig = await connect("one")
    crowd = " ".join(f"u{number}@acme.io" for number in range(20_001))
    assert (await rig.call({"messages": [{"content": crowd}]})).status == 413
    nested = f'{{"model": "m", "a": {"[" * 600}{json.dumps(EMAIL)}{"]" * 600}}}'
    assert (await rig.call(data=nested)).status == 400
    assert not rig.received
