"""Memory search at 100,000 entries, and the shim beside a server on the official MCP SDK.

Both are timed by an agent, inside its sandbox.
"""

import contextlib
import json
import random
import re
import statistics
import sysconfig
import tempfile
from pathlib import Path

import msgspec
from measure import project, row

from orchestrata.domain.memory import Entry
from orchestrata.ledger.memory import store
from orchestrata.ledger.opening import open_migrated
from support.user import ROOT, User

ENTRIES, SEARCHES, STARTS = 100_000, 1_000, 10
VENV = ROOT / ".venv"
SDK_SERVER = """
from mcp.server import MCPServer

server = MCPServer("peer")

@server.tool()
def memory_search(query: str) -> str:
    return query

server.run()
"""
AGENT = """
import json, os, subprocess, sys, time

def ask(server, method, params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    server.stdin.write(json.dumps(request).encode() + b"\\n")
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]

def start(*command):
    started = time.perf_counter()
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    client = {"name": "timer", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    ask(server, "initialize", hello)
    return server, time.perf_counter() - started

def ready(*command):
    server, seconds = start(*command)
    server.communicate()
    return seconds

def search(server, query):
    started = time.perf_counter()
    result = ask(server, "tools/call", {"name": "memory_search", "arguments": {"query": query}})
    assert not result["isError"] and json.loads(result["content"][0]["text"]), query
    return time.perf_counter() - started

shim, job = os.environ["ORCHESTRATA_MCP"], json.load(open("job.json"))
server, _ = start(shim)
searches = [search(server, query) for query in job["queries"]]
starts = [(ready(shim), ready(sys.executable, "peer.py")) for _ in range(job["starts"])]
json.dump([searches, starts], open("times.json", "w"))
"""


def prose() -> list[str]:
    """The comments and docstrings of Python's own library, as words."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = "".join(file.read_text(errors="replace") for file in files)
    return re.findall(r"[A-Za-z]+", " ".join(re.findall(r'""".*?"""|#[^\n]*', code, re.DOTALL)))


def fill(user: User, texts: list[list[str]]) -> None:
    with contextlib.closing(open_migrated(user.state / "ledger.sqlite")) as database:
        database.execute("BEGIN")
        for number, words in enumerate(texts):
            entry = Entry(
                key=f"note-{number}",
                value=" ".join(words),
                tags=("project",),
                scope=f"tsk_{number // 10:06x}",
                author="claude",
                updated="",
                project_root=str(user.repo),
            )
            store(database, msgspec.to_builtins(entry))
        database.execute("COMMIT")


def run(user: User, queries: list[str], starts: int) -> tuple[list[float], list[list[float]], int]:
    """The times, and then the daemon's memory in KiB."""
    user.commit({"job.json": json.dumps({"queries": queries, "starts": starts})})
    searches, pairs = json.loads(user.file_in(user.intent(), "times.json"))
    rollup = Path(f"/proc/{user.daemon_pid()}/smaps_rollup").read_text()
    return searches, pairs, int(re.search(r"^Anonymous:\s+(\d+)", rollup, re.MULTILINE)[1])


def measure(user: User) -> None:
    words, chance = prose(), random.Random()
    offsets = (chance.randrange(len(words) - 200) for _ in range(ENTRIES))
    texts = [words[start : start + chance.randint(20, 200)] for start in offsets]
    fill(user, texts)
    user.commit({"agent.py": AGENT, "peer.py": SDK_SERVER})
    user.configure(sandbox={"read": [str(VENV)]})
    user.agent(f"{VENV}/bin/python agent.py")

    def queries(count: int) -> list[str]:
        """Each word is from another entry, so common words are as common as in the entries."""
        drawn = (chance.choices(texts, k=chance.randint(1, 3)) for _ in range(count))
        return [" ".join(map(chance.choice, entries)) for entries in drawn]

    # The first run fills the ledger's page caches, which have a fixed size.
    _, pairs, before = run(user, queries(SEARCHES), STARTS + 1)
    searches, _, after = run(user, queries(SEARCHES), 0)
    title = f"A search of {ENTRIES:,} entries"
    row(f"{title}, median", f"{statistics.median(searches) * 1000:.1f} ms", "", "", "10 ms")
    row(f"{title}, worst of {SEARCHES:,}", f"{max(searches) * 1000:.0f} ms", "", "", "100 ms")
    row("Growth of the daemon over those", f"{(after - before) / 1000:.1f} MB", "", "", "none")
    ours, peer = (statistics.median(side) for side in zip(*pairs[1:], strict=True))
    cells = (f"{ours * 1000:.0f} ms", f"the official SDK: {peer * 1000:.0f} ms")
    row("An MCP server is ready", *cells, f"{ours / peer:.3f}", "0.1")


def main() -> None:
    row("Work", "Orchestrata", "Peer", "Ratio", "Target")
    row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as folder:
        user = project(Path(folder), 1)
        try:
            measure(user)
        finally:
            user.leave()


if __name__ == "__main__":
    main()
