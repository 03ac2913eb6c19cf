"""The proxy on real sockets. Every name resolves to a server of the test's own, on loopback."""

import asyncio
import contextlib
import random
import socket

import pytest

from orchestrata.config.hosts import parse_host
from orchestrata.egress.policy import Policy
from orchestrata.egress.proxy import serve_proxy

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"


class Rig:
    """`reply` is what the server answers a request with. With none, it echoes."""

    def __init__(self):
        self.entries, self.env, self.reply = [], {}, OK
        self.resolved, self.refused, self.heard = [], [], []

    def allow(self, *hosts):
        self.entries += [parse_host(f"{host}:{self.port}") for host in hosts]

    async def resolve(self, name):
        self.resolved.append(name)
        return ["127.0.0.1"]

    async def serve(self, reader, writer):
        with contextlib.closing(writer):
            if self.reply:
                self.heard.append((await reader.readuntil(b"\r\n\r\n")).decode())
                writer.write(self.reply)
            while self.reply != OK and (data := await reader.read(2**16)):
                writer.write(data)
                await writer.drain()

    async def ask(self, *requests, then=b""):
        reader, writer = await asyncio.open_connection(*self.proxy)
        with contextlib.closing(writer):
            text = "".join(f"{each}\r\nHost: other.test\r\n\r\n" for each in requests)
            writer.write(text.replace("PORT", str(self.port)).encode() + then)
            writer.write_eof()
            return await reader.read()


@pytest.fixture
async def rig():
    rig = Rig()
    policy = Policy(rules=lambda: rig.entries, env=rig.env)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with (
            await asyncio.start_server(rig.serve, "127.0.0.1", 0) as server,
            serve_proxy(listener, policy, rig.refused.append, rig.resolve),
        ):
            rig.port, rig.proxy = server.sockets[0].getsockname()[1], listener.getsockname()
            yield rig


@pytest.mark.parametrize(
    "line", ["GET http://a.test:PORT/ HTTP/1.1", "CONNECT a.test:PORT HTTP/1.1"]
)
async def test_an_unlisted_name_is_not_even_looked_up(rig, line):
    answer = await rig.ask(line)

    assert answer.startswith(b"HTTP/1.1 403")
    assert f"orchestrata allow a.test:{rig.port}".encode() in answer
    assert (rig.resolved, [each.host for each in rig.refused]) == ([], ["a.test"])


async def test_a_listed_name_reaches_this_machine_only_if_the_address_is_listed(rig):
    rig.allow("a.test")
    assert b"an address of this machine" in await rig.ask("GET http://a.test:PORT/ HTTP/1.1")
    assert rig.heard == []

    rig.allow("127.0.0.1")
    assert (await rig.ask("GET http://a.test:PORT/ HTTP/1.1")).endswith(b"hi")
    assert rig.resolved == ["a.test"] * 2


async def test_each_request_of_a_connection_is_checked_and_gets_the_checked_host(rig):
    rig.allow("a.test", "127.0.0.1")

    answer = await rig.ask(
        "GET http://A.test.:PORT/x?y HTTP/1.1\r\nProxy-Authorization: Basic eA==",
        "GET http://b.test:PORT/ HTTP/1.1",
    )

    assert answer.index(b"200 OK") < answer.index(b"403 Forbidden")
    assert rig.heard == [
        f"GET /x?y HTTP/1.1\r\nHost: a.test:{rig.port}\r\nConnection: close\r\n\r\n"
    ]


async def test_a_tunnel_carries_every_byte_both_ways_past_a_half_close(rig):
    rig.allow("*.a.test", "127.0.0.1")
    rig.reply, data = None, random.Random(1).randbytes(20 * 2**20)

    answer = await rig.ask("CONNECT b.a.test:PORT HTTP/1.1", then=data)

    assert answer == b"HTTP/1.1 200 OK\r\n\r\n" + data


async def test_a_chunked_body_passes_both_ways(rig):
    rig.allow("127.0.0.1")
    rig.reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    body = b"5\r\nhello\r\n0\r\n\r\n"

    line = "POST http://127.0.0.1:PORT/ HTTP/1.1\r\nTransfer-Encoding: chunked"
    assert (await rig.ask(line, then=body)).endswith(b"\r\n\r\n" + body)


async def test_a_tunnel_goes_through_the_users_proxy_with_their_password(rig):
    async def nowhere(name):
        raise OSError("no such name")

    rig.reply = b"HTTP/1.1 200 OK\r\n\r\n"
    env = {"https_proxy": f"http://me:p%40ss@127.0.0.1:{rig.port}"}
    policy = Policy(rules=lambda: [parse_host("a.test")], env=env)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serve_proxy(listener, policy, rig.refused.append, nowhere):
            rig.proxy = listener.getsockname()
            assert (await rig.ask("CONNECT a.test:443 HTTP/1.1", then=b"ping")).endswith(b"\nping")

    assert rig.heard[0].startswith("CONNECT a.test:443 ")
    assert "Proxy-Authorization: Basic bWU6cEBzcw==" in rig.heard[0]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("GET / HTTP/1.1", 400),
        ("CONNECT a.test HTTP/1.1", 400),
        ("GET http://a.test@127.0.0.1:PORT/ HTTP/1.1", 400),
        ("\x16\x03\x01", 400),
        (f"GET http://127.0.0.1:PORT/{'x' * 200_000} HTTP/1.1", 431),
    ],
    ids=["origin form", "no port", "user name", "not HTTP", "huge"],
)
async def test_a_bad_request_gets_an_error_and_reaches_nothing(rig, line, status):
    rig.allow("127.0.0.1")
    assert (await rig.ask(line)).startswith(b"HTTP/1.1 %d" % status)
    assert rig.heard == []


async def test_a_server_that_speaks_no_http_is_reported(rig):
    rig.allow("127.0.0.1")
    rig.reply = b"SSH-2.0\r\n\r\n"
    assert (await rig.ask("GET http://127.0.0.1:PORT/ HTTP/1.1")).startswith(b"HTTP/1.1 502")
