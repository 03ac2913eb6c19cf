"""The model gateway beside the LiteLLM proxy, in front of one provider that answers at once.

Each of the three has its own process. The gateway serves a role with a backup, on a real ledger
that already holds a busy day's calls. The calls take turns, and keep their connections open.
"""

import asyncio
import contextlib
import json
import multiprocessing
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web
from measure import row

from orchestrata.config.settings import Limits, Provider
from orchestrata.domain.events import ModelCall
from orchestrata.domain.usage import Usage
from orchestrata.kernel.agents.owner_budget import OwnerBudget
from orchestrata.kernel.agents.routing import Routing
from orchestrata.ledger.ledger import Ledger
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Route
from orchestrata.redaction.redactor import Redactor

PEER = Path(__file__).resolve().parent.parent / ".tools/litellm/bin/litellm"
ROUNDS = 10 * int(sys.argv[1]) if sys.argv[1:] else 300
CALLS_TODAY = 2_000
STREAMS = 50
KEY = "sk-a-dummy-key-0123456789"
BUNDLED = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
    "AUTOROUTER_PRESETS",
)
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in BUNDLED} | {"HF_HUB_OFFLINE": "1"}


def request(kilobytes: int, words: int = 3) -> bytes:
    """A conversation of that size, which asks the provider for that many words."""
    text = 'def parse(text):\n    return text.split(",")\n' * 21
    turns = [{"role": ("assistant", "user")[n % 2], "content": text} for n in range(kilobytes)]
    body = {"model": "gpt-5", "stream": True, "max_tokens": words, "messages": turns}
    return json.dumps(body).encode()


def chunk(**fields: object) -> bytes:
    common = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-5"}
    return f"data: {json.dumps(common | fields)}\n\n".encode()


async def answer(incoming: web.BaseRequest) -> web.StreamResponse:
    if incoming.method != "POST":
        return web.Response(status=404)
    words = int(re.search(rb'max\w*_tokens": ?(\d+)', await incoming.read())[1])
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(incoming)
    for n in range(words):
        await response.write(chunk(choices=[{"index": 0, "delta": {"content": f"word {n} "}}]))
        await asyncio.sleep(0.005 if words < 10 else 0.03)
    await response.write(chunk(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}]))
    usage = {"prompt_tokens": 100, "completion_tokens": words, "total_tokens": 100 + words}
    await response.write(chunk(choices=[], usage=usage) + b"data: [DONE]\n\n")
    return response


async def provide(listener: socket.socket) -> None:
    server = await asyncio.get_running_loop().create_server(web.Server(answer), sock=listener)
    await server.serve_forever()


async def relay(listeners: list[socket.socket], url: str, folder: Path) -> None:
    ledger = Ledger(folder / "ledger.sqlite", Redactor())
    gateway = Gateway(note=ledger.writer.write)
    budget = OwnerBudget(ledger, "benchmark", Limits())
    call = ModelCall("openai", "gpt-5", Usage(100, 3), 0.0002)
    await asyncio.gather(*(budget.charge(call) for _ in range(CALLS_TODAY)))
    routes = [Route("p", Provider("openai", url), KEY, model=m) for m in ("gpt-5", "gpt-5-mini")]
    async with contextlib.AsyncExitStack() as stack:
        for listener in listeners:
            grant = Routing(tuple(routes)).grant(budget)
            await stack.enter_async_context(gateway.serve(listener, grant))
        await asyncio.Future()


def start(stack: contextlib.ExitStack, work, *arguments: object) -> int:
    process = multiprocessing.get_context("fork").Process(
        target=lambda: asyncio.run(work(*arguments))
    )
    process.start()
    stack.callback(process.kill)
    return process.pid


def start_peer(stack: contextlib.ExitStack, url: str, folder: Path) -> tuple[str, int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, address = free.getsockname()[1], url_of(free)
    model = {"model": "openai/gpt-5", "api_base": url, "api_key": KEY}
    settings = {"model_list": [{"model_name": "gpt-5", "litellm_params": model}]}
    (folder / "peer.yaml").write_text(json.dumps(settings))
    peer = subprocess.Popen(
        [PEER, "--config", "peer.yaml", "--host", "127.0.0.1", "--port", str(port)],
        cwd=folder,
        env={"HOME": str(folder), "PATH": "/usr/bin:/bin", "LITELLM_MASTER_KEY": KEY, **OFFLINE},
        stdout=subprocess.DEVNULL,
    )
    stack.callback(peer.kill)
    while True:
        assert peer.poll() is None, "LiteLLM did not start"
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return address, peer.pid
        time.sleep(0.2)


def url_of(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


async def first_byte(client: aiohttp.ClientSession, url: str, body: bytes) -> float:
    started = time.perf_counter()
    async with client.post(f"{url}/chat/completions", data=body) as reply:
        start = await reply.content.readany()
        elapsed = time.perf_counter() - started
        whole = start + await reply.read()
    assert b"word" in whole and b"[DONE]" in whole, whole[-500:]
    return elapsed * 1000


async def latency(client: aiohttp.ClientSession, urls: list[str], kilobytes: int) -> None:
    body = request(kilobytes)
    turns = [[await first_byte(client, url, body) for url in urls] for _ in range(ROUNDS + 5)]
    direct, own, other = (statistics.median(side) for side in zip(*turns[5:], strict=True))
    own, other = own - direct, other - direct
    title = f"Added to the first byte, {kilobytes} kB request"
    row(title, f"{own:.2f} ms", f"LiteLLM: {other:.2f} ms", f"{own / other:.2f}", "2 ms; 0.5")


async def growth(client: aiohttp.ClientSession, urls: list[str], pid: int) -> float:
    def peak() -> float:
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6

    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before, body = peak(), request(100, words=200)
    await asyncio.gather(*(first_byte(client, url, body) for url in urls))
    return peak() - before


async def measure(direct: str, ours: list[str], pid: int, peer: str, peer_pid: int) -> None:
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    async with aiohttp.ClientSession(headers=headers) as client:
        for kilobytes in (2, 100):
            await latency(client, [direct, ours[0], peer], kilobytes)
        own, other = (
            await growth(client, ours, pid),
            await growth(client, [peer] * STREAMS, peer_pid),
        )
    title = f"Growth of peak memory, {STREAMS} streams at once, 100 kB requests"
    row(title, f"{own:.1f} MB", f"LiteLLM: {other:.1f} MB", f"{own / other:.2f}", "30 MB")


def main() -> None:
    row("Work", "Orchestrata", "Peer", "Ratio", "Target")
    row(*["---"] * 5)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        provider, *ours = (socket.create_server(("127.0.0.1", 0)) for _ in range(STREAMS + 1))
        direct = url_of(provider)
        start(stack, provide, provider)
        pid = start(stack, relay, ours, direct, folder)
        asyncio.run(measure(direct, [*map(url_of, ours)], pid, *start_peer(stack, direct, folder)))


if __name__ == "__main__":
    main()
