"""A large download through our proxy and through sandbox-runtime's, taking turns.

Both run the same curl in their real sandbox, and curl reports the rate, so starting is not counted.
"""

import asyncio
import json
import os
import re
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import row

from orchestrata.config.hosts import parse_host
from orchestrata.egress.policy import Policy
from orchestrata.egress.proxy import serve_proxy
from orchestrata.sandbox.process import confine
from orchestrata.sandbox.profile import Profile

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
ROUNDS = 5
PIECE_BYTES = 8 * 2**20
DOWNLOAD_BYTES = 2**30
PROXY_PORT = 3128
# Without --noproxy, curl would follow the peer's NO_PROXY and not use a proxy for loopback.
CURL = "curl -fsS --noproxy '' -o /dev/null -w '%{size_download} %{speed_download}\\n'"


class Download(BaseHTTPRequestHandler):
    # If the server closes first, the peer's tunnel can lose the last bytes.
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(DOWNLOAD_BYTES))
        self.end_headers()
        for _ in range(DOWNLOAD_BYTES // PIECE_BYTES):
            self.connection.sendfile(self.server.piece, 0)

    def log_message(self, *_) -> None:
        pass


def megabytes_a_second(report: bytes) -> float:
    assert report.split()[0] == b"%d" % DOWNLOAD_BYTES, report
    return float(report.split()[1]) / 1e6


async def ours(host: str, command: str) -> float:
    policy = Policy(rules=lambda: [parse_host(host)])
    env = {"http_proxy": f"http://127.0.0.1:{PROXY_PORT}"}
    profile = Profile(cwd=Path("/"), home=Path("/home/agent"), env=env, ports=(PROXY_PORT,))
    async with (
        confine(profile, ["sh", "-c", command], merge_stderr=True) as sandbox,
        serve_proxy(sandbox.listeners[PROXY_PORT], policy, print),
    ):
        return megabytes_a_second(await sandbox.pipe.read_line())


async def peers(host: str, command: str) -> float:
    with tempfile.TemporaryDirectory() as home:
        settings = {
            "network": {"allowedDomains": [host], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
        }
        Path(home, ".srt-settings.json").write_text(json.dumps(settings))
        process = await asyncio.create_subprocess_exec(
            *(TOOLS / "peers/node_modules/.bin/srt", "-c", command),
            cwd=home,
            env={"HOME": home, "PATH": f"{TOOLS}/node/bin:/usr/bin:/bin"},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
        return megabytes_a_second((await process.communicate())[0])


async def throughput(title: str, host: str, command: str) -> None:
    pairs = [(await ours(host, command), await peers(host, command)) for _ in range(ROUNDS)]
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    row(title, f"{own:.0f} MB/s", f"`srt`: {other:.0f} MB/s", f"{own / other:.2f}", "3 or more")


def peak_megabytes() -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


async def steadiness(host: str, command: str) -> None:
    """This process is the proxy, so its memory and its event loop are the daemon's."""
    Path("/proc/self/clear_refs").write_text("5")
    before, delays = peak_megabytes(), []
    download = asyncio.create_task(ours(host, command))
    while not download.done():
        started = time.perf_counter()
        await asyncio.sleep(0.001)
        delays.append(time.perf_counter() - started - 0.001)
    await download
    growth, delay = peak_megabytes() - before, statistics.quantiles(delays, n=100)[-1]
    row("Growth of the proxy's peak memory over 1 GiB", f"{growth:.1f} MB", "", "", "flat")
    row("Delay to the event loop meanwhile, 99th centile", f"{delay * 1000:.1f} ms", "", "", "")


async def measure(host: str) -> None:
    plain = f"{CURL} http://{host}/"
    await throughput("1 GiB through the proxy, CONNECT", host, f"{plain} --proxytunnel")
    await throughput("1 GiB through the proxy, plain HTTP", host, plain)
    await steadiness(host, f"{plain} --proxytunnel")


def main() -> None:
    row("Work", "Orchestrata", "Peer", "Ratio", "Target")
    row(*["---"] * 5)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Download) as server,
        tempfile.TemporaryFile() as file,
    ):
        file.write(os.urandom(PIECE_BYTES))
        file.flush()
        server.piece = file
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            asyncio.run(measure(f"127.0.0.1:{server.server_port}"))
        finally:
            server.shutdown()


if __name__ == "__main__":
    main()
