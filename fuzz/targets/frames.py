"""What arrives on a socket: from a sandbox, or from a companion."""

import asyncio
import json
import os
import socket
import subprocess
from types import SimpleNamespace

import msgspec

from orchestrata.domain.errors import UsageError
from orchestrata.domain.jsonrpc import INTERNAL_ERROR
from orchestrata.domain.records import Task
from orchestrata.domain.remote import Token
from orchestrata.egress.conversation import ProxyConnection
from orchestrata.egress.policy import Policy
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.tools import protocol
from orchestrata.server.activity import Activity
from orchestrata.server.connection import Connection
from orchestrata.server.methods import TABLE
from orchestrata.server.placing import environments_of
from targets import lines


def proxy(_):
    """With an empty allowlist, no name is looked up and every request is refused."""
    run = asyncio.Runner().run

    async def resolve(name):
        raise AssertionError(f"{name} was looked up")

    def target(data):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setblocking(False)
            theirs.sendall(data[:100_000])
            theirs.shutdown(socket.SHUT_WR)
            run(ProxyConnection(ours, Policy(rules=tuple), msgspec.json.encode, resolve).run())
            assert theirs.recv(10) in (b"", b"HTTP/1.1 4", b"HTTP/1.1 5")

    starts = [b"CONNECT " + host + b":443" for host in (b"a.test", b"[2001:db8::1]", b"192.0.2.1")]
    starts += [b"GET http://xn--bcher-kva.test.:81/a?b#c", b"HEAD http://a.test", b"POST /"]
    rest = b" HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
    return target, [start + rest for start in starts]


def _request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def mcp(_):
    """Every line that we write is one message."""
    run = asyncio.Runner().run

    async def call(name, arguments):
        if name != "echo":
            raise UsageError(f"There is no {name}.")
        return arguments

    async def serve(data):
        reader, written = asyncio.StreamReader(limit=2000), []
        reader.feed_data(data)
        reader.feed_eof()
        writer = SimpleNamespace(
            write=written.append, is_closing=bool, drain=lambda: asyncio.sleep(0)
        )
        await protocol.McpConnection(
            SimpleNamespace(listing=list, call=call), reader, writer
        ).serve()
        assert all(line.count(b"\n") == 1 and json.loads(line)["jsonrpc"] for line in written)

    seed = lines(
        _request("initialize", protocolVersion="2025-06-18"),
        _request("tools/list"),
        _request("tools/call", name="echo", arguments={"a": 1}, _meta={"progressToken": 1}),
        _request("tools/call", name="other") | {"id": "b"},
        {"method": "notifications/cancelled", "params": {"requestId": 1}},
    )
    return lambda data: run(serve(data)), [seed, seed + protocol.LAST_LINE]


def rpc(scratch):
    """A read-only token on a real ledger, so that no input can start or change anything."""
    run, project = asyncio.Runner().run, scratch / "project"
    subprocess.run(["git", "init", "--quiet", project], check=True)

    async def start():
        kernel, activity = Kernel(scratch), Activity()
        activity.recovered.set()
        homes = dict.fromkeys(("HOME", "ORCHESTRATA_HOME"), str(scratch))
        environments_of(kernel.services).fallback = homes | {"PATH": os.environ["PATH"]}
        session = await kernel.session_at(project, project)
        blank = dict.fromkeys(("title", "text", "branch", "agent", "driver", "base"), "a")
        times = dict.fromkeys(("created", "updated"), "2027-01-01T00:00:00.000Z")
        place = {"project": "project", "project_root": str(project), "checkout": str(project)}
        task = Task(id="tsk_a", session_id=session.id, target=None, **blank, **times, **place)
        await kernel.services.ledger.writer.write(task)
        return kernel, activity

    async def serve(data):
        written = []

        async def send(messages):
            written.extend(messages)

        connection = Connection(kernel, activity, send, Token("fuzz", "read", ""))
        await connection.take(data)
        await connection.finish()
        for reply in map(json.loads, written):
            assert reply.get("error", {}).get("code") != INTERNAL_ERROR, reply

    def example(field):
        known = dict.fromkeys(("before", "after", "file", "subscription"), 1)
        known |= {"task": "tsk_a", "action": "shell"}
        return known.get(field.name, "a" if field.required else field.default)

    kernel, activity = run(start())
    seeds = [lines(_request("task.cancel", task="tsk_a"))]
    for name in (name for name, scope in TABLE.scopes.items() if scope == "read"):
        fields = msgspec.structs.fields(TABLE.entries[name].schema)
        params = {each.name: example(each) for each in fields}
        seeds.append(lines(_request(name, place="project", **params)))
    return lambda data: run(serve(data)), seeds
