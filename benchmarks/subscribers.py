"""Fifty subscribers while an agent prints 1,000 lines a second, and one more that never reads.

A line is timed from the agent's write, inside its sandbox, through its commit to each reader.
"""

import array
import asyncio
import contextlib
import re
import shlex
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
from measure import project, row

from support.peers import WebSocket
from support.user import User

SUBSCRIBERS, RATE, SECONDS = 50, 1_000, 30
AGENT = f"""
import time
start = time.time()
for line in range({RATE * SECONDS}):
    time.sleep(max(0, start + line / {RATE} - time.time()))
    print(f"at {{time.time():.6f}}", flush=True)
open("changed", "w").write("done")
"""
STAMP = re.compile(r'"text":"at ([\d.]+)"')


def resident_mb(user: User) -> float:
    status = Path(f"/proc/{user.daemon_pid()}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024 / 1e6


def cpu_seconds(user: User) -> float:
    fields = Path(f"/proc/{user.daemon_pid()}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / 100


async def read(socket: aiohttp.ClientWebSocketResponse) -> array.array:
    delays = array.array("d")
    while len(delays) < RATE * SECONDS:
        frame = await socket.receive_str(timeout=60)
        arrived = time.time()
        delays.extend(arrived - float(stamp) for stamp in STAMP.findall(frame))
    return delays


async def measure(user: User) -> None:
    user.agent(f"python3 -c {shlex.quote(AGENT)}")
    url = user.json("rpc", "start", "--port", "0")["url"]
    token = user.json("token", "create", "reader")["token"]
    headers = {"Authorization": f"Bearer {token}"}
    async with aiohttp.ClientSession(headers=headers) as http:
        sockets = [await http.ws_connect(url) for _ in range(SUBSCRIBERS)]
        for socket in sockets:
            await socket.send_json({"jsonrpc": "2.0", "id": 1, "method": "events.subscribe"})
            await socket.receive()
        with contextlib.closing(WebSocket(url, token, close_timeout=0)) as stalled:
            stalled.subscribe()
            user.intent("--detach")
            reading, sizes = asyncio.gather(*map(read, sockets)), []
            cpu = cpu_seconds(user)
            for _ in range(3):
                await asyncio.sleep(SECONDS / 3)
                sizes.append(resident_mb(user))
            delays = [delay for each in await reading for delay in each]
            cpu = cpu_seconds(user) - cpu
    cuts = statistics.quantiles(delays, n=100)
    title = f"{SUBSCRIBERS} subscribers, {RATE:,} events a second"
    row(f"{title}: median", f"{cuts[49] * 1000:.0f} ms", "")
    row(f"{title}: 99th percentile", f"{cuts[98] * 1000:.0f} ms", "50 ms")
    memory = ", ".join(f"{size:.0f}" for size in sizes)
    row("The daemon's memory after each third of that", f"{memory} MB", "flat")
    row("The daemon's share of one core", f"{cpu / SECONDS:.0%}", "")


def main() -> None:
    row("Work", "Orchestrata", "Target")
    row(*["---"] * 3)
    with tempfile.TemporaryDirectory() as folder:
        user = project(Path(folder), 1)
        try:
            asyncio.run(measure(user))
        finally:
            user.leave()


if __name__ == "__main__":
    main()
