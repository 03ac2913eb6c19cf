"""A gateway between a client and a provider, all on loopback."""

import asyncio
import contextlib
import math
import socket
from typing import NamedTuple

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from multidict import CIMultiDictProxy
from yarl import URL

from orchestrata.config.settings import Provider
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Allowance, Grant, Route, base_path

KEY = "the-real/key-of-the-provider"
HANG = object()
BREAK = object()


class Budget:
    """Refuses after `calls_allowed` calls. A charge takes as long as `may_charge` is clear."""

    def __init__(self):
        self.calls = []
        self.calls_allowed = 1000
        self.charging = asyncio.Event()
        self.may_charge = asyncio.Event()
        self.may_charge.set()

    def allowances(self):
        left = math.inf if len(self.calls) < self.calls_allowed else 0
        return [Allowance("run", "tokens", left, "The limit is reached.")]

    async def charge(self, call):
        self.charging.set()
        await self.may_charge.wait()
        self.calls.append(call)


class Received(NamedTuple):
    target: str
    headers: CIMultiDictProxy
    body: dict


class Rig:
    """The provider sends `parts` in turn: bytes, an event to wait for, `HANG` or `BREAK`."""

    def __init__(self, sample):
        self.sample = sample
        self.budget = Budget()
        self.received = []
        self.arrivals = asyncio.Semaphore(0)
        self.serving = contextlib.AsyncExitStack()
        self.stream(*sample.events)

    def stream(self, *parts):
        self.answer(*parts, headers={"Content-Type": "text/event-stream"})

    def answer(self, *parts, status=200, headers=None):
        self._reply = parts, status, {"Content-Type": "application/json"} | (headers or {})

    async def start(self, stack, key=KEY, base_url=None, network=None):
        self.provider = await stack.enter_async_context(RawTestServer(self._provide))
        gateway = Gateway()
        stack.push_async_callback(gateway.close)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = listener.getsockname()[1]
        base_url = base_url or str(self.provider.make_url(base_path(self.sample.api)))
        route = Route("acme", Provider(self.sample.api, base_url), key, network or {})
        grant = Grant("run_1", (route,), self.budget)
        await stack.enter_async_context(self.serving)
        self.lease = await self.serving.enter_async_context(gateway.serve(listener, grant))
        stack.callback(self.budget.may_charge.set)
        self.client = await stack.enter_async_context(aiohttp.ClientSession())

    def url(self, path=None):
        return URL(f"http://127.0.0.1:{self.port}{path or self.sample.path}", encoded=True)

    async def open(self, body=None, path=None, **options):
        if "data" not in options:
            options["json"] = {"model": self.sample.model} | (body or {})
        return await self.client.post(self.url(path), allow_redirects=False, **options)

    async def call(self, body=None, path=None, **options):
        """The whole reply, with its body as `data`."""
        reply = await self.open(body, path, **options)
        reply.data = await reply.read()
        return reply

    async def _provide(self, request):
        self.received.append(Received(str(request.rel_url), request.headers, await request.json()))
        self.arrivals.release()
        parts, status, headers = self._reply
        response = web.StreamResponse(status=status, headers=headers)
        for part in parts:
            if part is HANG:
                await asyncio.Future()
            elif part is BREAK:
                request.transport.close()
            elif isinstance(part, asyncio.Event):
                await part.wait()
            else:
                await response.prepare(request)
                await response.write(part)
        return response
