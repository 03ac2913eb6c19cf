"""The process that does one `Job`, read from stdin."""

import contextlib
import fcntl
import os
import resource
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.extras import needing
from orchestrata.domain.graph import Query, Table
from orchestrata.export.graph import cypher
from orchestrata.export.graph.job import CAUGHT_UP, STEP_SECONDS, Done, Job
from orchestrata.export.graph.store import Mirror, Store, edition_of
from orchestrata.ledger.history import past_of

_RESULT_MB = 4
# Beside the embedded store's buffer pool, which has a bound of its own.
_HEAP_BYTES = cypher.MEMORY_MB // 2 * 2**20

_encode = msgspec.json.Encoder(enc_hook=str).encode


def _do(job: Job) -> Done:
    query = job.query and replace(job.query, cypher=cypher.checked(job.query))
    ledger = Path(job.ledger)
    with past_of(ledger) as past:
        identity = past.identity()
    with open(ledger.with_name("graph.lock"), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with _store(job, edition_of(identity)) as store:
            mirror = Mirror(store, ledger, identity, lambda: signal.alarm(STEP_SECONDS))
            tasks = mirror.catch_up(job.afresh)
            if job.server:
                lock.close()
                _bound_memory()
            os.write(1, CAUGHT_UP)
            return Done(tasks, _answer(store, query) if query else None)


def _store(job: Job, edition: str) -> contextlib.AbstractContextManager[Store]:
    signal.alarm(STEP_SECONDS)
    if job.server:
        bolt = needing("memgraph", f"{__package__}.bolt")
        return bolt.connected(job.server)  # type: ignore[no-any-return]
    return _embedded(Path(job.ledger).with_name("graph"), edition, job.afresh)


@contextlib.contextmanager
def _embedded(folder: Path, edition: str, afresh: bool) -> Iterator[Store]:
    module = needing("graph", f"{__package__}.embedded")
    try:
        store = module.Embedded(folder, edition, afresh, _bound_memory)
        yield store
        store.close()
    except (RuntimeError, OSError) as error:
        raise OrchestrataError(
            f"The graph in {folder} cannot be brought up to date: {error}",
            "`orchestrata graph rebuild` makes it again from the ledger.",
        ) from error


def _answer(store: Store, query: Query) -> Table:
    """The alarm has no handler, so it ends the process wherever that is."""
    signal.setitimer(signal.ITIMER_REAL, max(query.timeout, 0.001))
    room, rows = _RESULT_MB * 2**20, []
    try:
        for row in store.ask(query):
            rows.append(row)
            if (room := room - len(_encode(row))) < 0:
                raise OrchestrataError(
                    f"The result is larger than {_RESULT_MB} MiB.",
                    "Return less, or take it in pages with ORDER BY, SKIP and LIMIT.",
                )
    except MemoryError:
        raise OrchestrataError(
            f"The query needs more than {cypher.MEMORY_MB:,} MiB of memory.", "Narrow it."
        ) from None
    return Table(rows[0], rows[1:])


def _bound_memory() -> None:
    """Only Linux enforces it."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        most = pages * resource.getpagesize() + _HEAP_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _end_with_the_daemon() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    try:
        done = _do(job)
    except OrchestrataError as error:
        done = Done(error=str(error), is_usage=isinstance(error, UsageError))
    signal.alarm(0)
    sys.stdout.buffer.write(_encode(done))
    sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
