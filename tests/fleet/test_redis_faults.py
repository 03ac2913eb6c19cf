"""A real Redis that is full, evicts, drops connections or falls silent."""

import asyncio
import contextlib
import itertools

import pytest

from orchestrata.domain.errors import OrchestrataError
from orchestrata.fleet import stream, stream_reader
from orchestrata.fleet.connection import OUTAGES, Address, client, probe, trouble
from orchestrata.fleet.wire.fleet import Fleet
from orchestrata.fleet.wire.letters import Envelope
from orchestrata.fleet.wire.post import Post
from orchestrata.fleet.wire.queue import Outlet, lane
from orchestrata.fleet.wire.sealing import Key
from orchestrata.kernel.services import Services
from orchestrata.ledger.cursor import Cursor
from support.redis import RedisServer


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


async def test_a_full_redis_is_found_out_and_named_without_what_was_sent(server):
    server.call("config", "set", "maxmemory", 1)
    async with client(address := Address(server.url)) as redis:
        with pytest.raises(OUTAGES, match="OOM"):
            await probe(redis)
        with pytest.raises(OUTAGES) as caught:
            async with redis.pipeline(transaction=False) as pipe:
                pipe.rpush("inbox", ["sealed" * 1000])
    assert "is full. Raise its `maxmemory`" in trouble(address, caught.value)


async def test_a_full_redis_is_relieved_by_a_lower_cap_and_by_reading_the_mail(server, tmp_path):
    address, bulk, is_back = Address(server.url), "x" * 2**20, asyncio.Event()

    async def duty(_):
        is_back.set()

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((services := Services(tmp_path)).close)
        redis = await stack.enter_async_context(client(address))
        await redis.rpush("fleet.inbox:here", [bulk] * 8)
        for _ in range(8):
            await redis.xadd(stream_reader.STREAM, {"event": bulk})
        server.call("config", "set", "maxmemory", "8mb")
        publisher = stream._Publisher(services, Cursor(services.ledger, "redis"), redis, address, 1)
        await publisher.deliver([(1, "{}")])
        posting = asyncio.create_task(Post(Fleet(address, Key(b"key"), 5), "here", print).run(duty))
        await asyncio.wait_for(is_back.wait(), 30)
        posting.cancel()
        await asyncio.wait([posting])


async def test_an_envelope_whose_lane_was_evicted_is_offered_again(server):
    fleet, names = Fleet(Address(server.url), Key(b"key"), 5), ("session_id", "task_id", "run_id")
    rest = {"attempt": 1, "agent": None, "target": None, "public_key": b"", "lease": 5}
    envelope = Envelope(id="env", coordinator="here", **dict.fromkeys(names, "x"), **rest)
    async with Outlet(fleet) as outlet:
        for _ in range(2):
            await outlet.offer(envelope, 60)
            assert await outlet.lacks([envelope]) == []
            assert server.call("del", outlet.stream_key + lane(fleet, None, None)) == "1"
            assert await outlet.lacks([envelope]) == [envelope]


async def test_a_watcher_outlasts_any_number_of_lost_connections_and_bytes_that_are_no_text(
    server, monkeypatch
):
    monkeypatch.setattr(stream_reader, "backoff", lambda *_: 0)
    address, reports = Address(server.url), []

    async def watch():
        async with contextlib.aclosing(stream_reader.StreamReader(address, reports.append)) as one:
            while "no event of ours" not in "".join(reports[-1:]):
                await one.read()

    async with asyncio.timeout(60), client(address) as redis:
        watching = asyncio.create_task(watch())
        for _ in range(70):
            while not (blocked := [c for c in await redis.client_list() if "b" in c["flags"]]):
                await asyncio.sleep(0.005)
            await redis.client_kill(identifier=blocked[0]["id"])
        await redis.xadd(stream_reader.STREAM, {"source": "s", "head": 1, "event": b"\xff"})
        await watching


async def test_the_publisher_gives_up_a_silent_connection_and_sends_little_at_once(
    server, tmp_path
):
    numbers, silent = itertools.count(), set()

    async def relay(*near):
        async def copy(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError):
                while data := await reader.read(2**16):
                    writer.write(b"" if number in silent else data)

        number, far = next(numbers), await asyncio.open_connection(server.host, server.port)
        await asyncio.gather(copy(near[0], far[1]), copy(far[0], near[1]))

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((services := Services(tmp_path)).close)
        line = await stack.enter_async_context(await asyncio.start_server(relay, "127.0.0.1", 0))
        address = Address(f"redis://127.0.0.1:{line.sockets[0].getsockname()[1]}")
        redis = await stack.enter_async_context(client(address, 1))
        cursor = Cursor(services.ledger, "redis")
        publisher = stream._Publisher(services, cursor, redis, address, 9)
        await redis.ping()
        silent.add(0)
        with pytest.raises(OrchestrataError, match="timed out"):
            await publisher.deliver([(1, "{}")])
        await publisher.deliver([(n + 1, "x" * 100_000) for n in range(9)])
    assert int(server.call("xlen", stream_reader.STREAM)) == cursor.after == 3
