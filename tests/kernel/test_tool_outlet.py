"""The bounds of the listener behind the shim."""

import asyncio
import json
import socket

import pytest

from orchestrata.kernel.tools.outlet import MAX_CONNECTIONS, serve_tools
from orchestrata.kernel.tools.protocol import MAX_CALLS, MAX_REPLY_CHARS


class Tools:
    async def call(self, name, arguments):
        return "x " * MAX_REPLY_CHARS if name == "long" else await asyncio.Future()


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, method, params, **more):
        self.writer.write(json.dumps({"method": method, "params": params, **more}).encode() + b"\n")

    async def ask(self, method, params):
        """None if the connection is closed."""
        self.send(method, params, id="asked")
        try:
            line = await asyncio.wait_for(self.reader.readline(), 10)
        except ConnectionError:
            return None
        return json.loads(line)["result"] if line else None


@pytest.fixture
async def connect():
    listener, clients = socket.create_server(("127.0.0.1", 0)), []

    async def connect(token="token"):
        clients.append(Client(*await asyncio.open_connection(*listener.getsockname(), limit=2**20)))
        clients[-1].writer.write(f"{token}\n".encode())
        return clients[-1]

    async with serve_tools(listener, "token", Tools()):
        yield connect
    for client in clients:
        client.writer.close()


async def test_only_so_many_connections_with_the_runs_token_are_served(connect):
    assert await (await connect("other")).ask("ping", {}) is None
    served = [await (await connect()).ask("ping", {}) for _ in range(MAX_CONNECTIONS + 1)]
    assert served == [{}] * MAX_CONNECTIONS + [None]


async def test_calls_at_once_and_a_reply_are_bounded_and_a_cancelled_call_makes_room(connect):
    client = await connect()
    for number in range(MAX_CALLS):
        client.send("tools/call", {"name": "endless"}, id=number)
    assert "Too many calls" in str(await client.ask("tools/call", {"name": "long"}))

    client.send("notifications/cancelled", {"requestId": 0})
    await client.ask("ping", {})
    (reply,) = (await client.ask("tools/call", {"name": "long"}))["content"]
    assert MAX_REPLY_CHARS - 10 < len(reply["text"]) <= MAX_REPLY_CHARS
