"""A gateway between a client and a provider, all on loopback."""

import asyncio
import contextlib
import json
import math
import socket
from typing import NamedTuple

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from models.samples import CHAT
from msgspec.structs import replace
from multidict import CIMultiDictProxy
from yarl import URL

from orchestrata.config.settings import ModelFacts, ModelPrice, Provider
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Allowance, Grant, Route, base_path
from orchestrata.models.health import Health

PRICE = ModelPrice(1, 1)
KEY = "the-real/key-of-the-provider"
HANG = object()
BREAK = object()


class Budget:
    """Refuses after `calls_allowed` calls. A charge takes as long as `may_charge` is clear."""

    def __init__(self):
        self.calls = []
        self.calls_allowed = 1000
        self.usd = math.inf
        self.charging = asyncio.Event()
        self.may_charge = asyncio.Event()
        self.may_charge.set()

    def allowances(self):
        left = math.inf if len(self.calls) < self.calls_allowed else 0
        usd = self.usd - sum(call.charged_usd for call in self.calls)
        return [
            Allowance("run", "tokens", left, "The limit is reached."),
            Allowance("run", "usd", usd, "The money is spent."),
        ]

    async def charge(self, call):
        self.charging.set()
        await self.may_charge.wait()
        self.calls.append(replace(call, seconds=None))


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
        self._failures_left = 0
        self.arrivals = asyncio.Semaphore(0)
        self.serving = contextlib.AsyncExitStack()
        self.stream(*sample.events)

    def stream(self, *parts):
        self.answer(*parts, headers={"Content-Type": "text/event-stream"})

    def answer(self, *parts, status=200, headers=None):
        self._reply = parts, status, {"Content-Type": "application/json"} | (headers or {})

    def fail(self, status, error="It failed.", headers=None, times=math.inf):
        """Then it goes back to the reply that it had."""
        body = json.dumps({"error": error if isinstance(error, dict) else {"message": error}})
        self._failure, self._failures_left = ((body.encode(),), status, headers or {}), times

    async def provide(self, stack):
        self.provider = await stack.enter_async_context(RawTestServer(self._provide))
        return str(self.provider.make_url(base_path(self.sample.api)))

    async def connect(self, stack, gateway, grant):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = listener.getsockname()[1]
        await stack.enter_async_context(self.serving)
        self.lease = await self.serving.enter_async_context(gateway.serve(listener, grant))
        stack.callback(self.budget.may_charge.set)
        self.client = await stack.enter_async_context(aiohttp.ClientSession())

    async def start(self, stack, key=KEY, base_url=None, network=None):
        own_url = await self.provide(stack)
        gateway = Gateway()
        stack.push_async_callback(gateway.close)
        route = Route("acme", Provider(self.sample.api, base_url or own_url), key, network or {})
        await self.connect(stack, gateway, Grant("run_1", (route,), self.budget))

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
        self._failures_left -= 1
        parts, status, headers = self._failure if self._failures_left >= 0 else self._reply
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


class Network:
    """One gateway, with any number of providers and of runs. The model of provider `a` is `a-1`."""

    def __init__(self, stack):
        self.health = Health()
        self.gateway = Gateway(self.health)
        self.fallbacks, self.delays = [], []
        self._stack = stack
        stack.push_async_callback(self.gateway.close)

    def _tell(self, event):
        (self.delays if event.kind == "route.wait" else self.fallbacks).append(event)

    async def providers(self, names, sample=CHAT):
        return [await self.provider(name, sample) for name in names]

    async def provider(self, name, sample=CHAT, price=PRICE, quality=None, **settings):
        rig, model = Rig(sample), f"{name}-1"
        models = {model: ModelFacts(price, quality)}
        provider = Provider(sample.api, await rig.provide(self._stack), models=models, **settings)
        rig.route = Route(name, provider, KEY, model=model)
        return rig

    async def run(self, *providers, budget=None, **options):
        rig = Rig(providers[0].sample)
        rig.budget = budget or rig.budget
        routes = tuple(each.route for each in providers)
        grant = Grant("run", routes, rig.budget, tell=self._tell, **options)
        await rig.connect(self._stack, self.gateway, grant)
        return rig
