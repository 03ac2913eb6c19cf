"""The sanitiser on a long conversation about real source code, and on a streamed reply."""

import json
import statistics
import time
from pathlib import Path

from measure import row

import orchestrata
from orchestrata.models.sanitiser.finding import Finder
from orchestrata.models.sanitiser.restoring import StreamedReply
from orchestrata.models.sanitiser.sanitiser import Sanitiser
from orchestrata.redaction.redactor import Redactor

ROUNDS, EVENTS = 9, 2000
PLANTED = "DB_PASSWORD=tr0ub4dor for ada@acme.io in /home/ada/project"


def milliseconds(work, *arguments) -> float:
    started = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - started) * 1000


def stream(restorer, events) -> None:
    reply = StreamedReply(restorer, False, "chat")
    for event in events:
        reply.feed(event)


def main() -> None:
    files = sorted(Path(orchestrata.__file__).parent.rglob("*.py"))
    texts = [PLANTED, *(file.read_text() for file in files)]
    request = {"messages": [{"role": "tool", "content": text} for text in texts]}
    delta = {"choices": [{"index": 0, "delta": {"content": " word"}, "finish_reason": None}]}
    events = [f"data: {json.dumps(delta)}\n\n".encode()] * EVENTS
    first, again, streamed = [], [], []
    for _ in range(ROUNDS):
        sanitiser = Sanitiser(lambda: b"key", Finder(Redactor(), "/home/ada"))
        first.append(milliseconds(sanitiser.hide, request))
        again.append(milliseconds(sanitiser.hide, request))
        streamed.append(milliseconds(stream, sanitiser.hide(PLANTED)[1], events) / EVENTS)
    size = sum(map(len, texts)) / 1e6
    row("The sanitiser", "Median")
    row("---", "---")
    row(f"A request of {size:.1f} MB, all new", f"{statistics.median(first):.0f} ms")
    row("The same history again", f"{statistics.median(again):.1f} ms")
    row("Restoring one streamed event", f"{statistics.median(streamed) * 1000:.0f} µs")


if __name__ == "__main__":
    main()
