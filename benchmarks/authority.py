"""A three-layer Cedar decision, and verifying a large audit chain beside other work."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from measure import row

from orchestrata.config.tools import TOOLS
from orchestrata.domain.audit import AuditEntry
from orchestrata.ledger.ledger import Ledger
from orchestrata.policy.cedar.requests import LAYERS, Actor, AgentFacts, Needs, Request, User
from orchestrata.policy.cedar.rulebook import Rulebooks
from orchestrata.redaction.redactor import Redactor

ROUNDS = 5_000
POLICIES_PER_LAYER = 10
ENTRIES = 200_000


async def decisions(folder: Path) -> None:
    """Each round reads the user's file again, as every request in the daemon does."""
    folder.mkdir()
    (folder / "own.cedar").write_text(
        "".join(
            f'@layer("{layer}") forbid (principal, action == Action::"delegate", resource)\n'
            f'when {{ context.arguments like "*secret {n}*" }} unless {{ context.approved }};\n'
            for layer in LAYERS
            for n in range(POLICIES_PER_LAYER)
        )
    )
    parent, child = (Actor(name, AgentFacts(3, "default", "production", TOOLS)) for name in "ab")
    rulebooks = Rulebooks()
    for title, folders in (("shipped policies", ()), ("30 more policies", (folder,))):
        seconds = []
        for number in range(ROUNDS + 1):
            request = Request(
                action="delegate",
                user=User("user", "admin"),
                project="project",
                agents=(parent,),
                detail=f'{{"agent":"b","task":"Add a test for case {number}"}}',
                target=child,
                tools=TOOLS,
            )
            started = time.perf_counter()
            decision = (await rulebooks.load(folders, ())).decide(request)
            seconds.append(time.perf_counter() - started)
            assert decision.needs is Needs.NOTHING
            assert tuple(ruling.layer for ruling in decision.rulings) == LAYERS
        cuts = statistics.quantiles(seconds[1:], n=100)
        figures = f"{cuts[49] * 1000:.2f} ms; 99th percentile {cuts[98] * 1000:.2f} ms"
        row(f"A three-layer decision, {title}", figures, "under 1 ms")


async def verification(folder: Path) -> None:
    ledger = Ledger(folder / "ledger.sqlite", Redactor())
    entry = AuditEntry(ts="now", kind="authorisation", action="shell", outcome="allowed")
    for _ in range(ENTRIES // 1000):
        await ledger.writer.write(*[entry] * 1000)
    started, worst = time.perf_counter(), 0.0
    verifying = asyncio.create_task(ledger.audit.verify())
    while not verifying.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        worst = max(worst, time.perf_counter() - before)
    seconds = time.perf_counter() - started
    assert verifying.result().intact and verifying.result().entries == ENTRIES
    figures = f"{seconds:.1f} s; the event loop's longest pause {worst * 1000:.0f} ms"
    row(f"Verifying {ENTRIES:,} audit entries", figures, "")
    await ledger.close()


def main() -> None:
    row("Work", "Orchestrata", "Target")
    row(*["---"] * 3)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(decisions(Path(folder, "policy")))
        asyncio.run(verification(Path(folder)))


if __name__ == "__main__":
    main()
