"""Work on a store, each piece in a short-lived process.

So the daemon never loads a database's library, and no query can crash it or make it grow.
"""

import asyncio
import contextlib
import signal
from asyncio.subprocess import PIPE

import msgspec
from msgspec import Struct

from orchestrata.config.own_programs import command_of
from orchestrata.config.settings import GraphServer
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.graph import Query, Table
from orchestrata.domain.threads import to_the_end

# The process writes this when it has caught up, and then its `Done`.
CAUGHT_UP = b"\n"
STEP_SECONDS = 120

_COMMAND = command_of("orchestrata.export.graph")


class Job(Struct, frozen=True):
    """Catch up, from the start if `afresh`, and then run the query."""

    ledger: str
    server: GraphServer | None
    afresh: bool = False
    query: Query | None = None


class Done(Struct, frozen=True):
    tasks: int = 0
    table: Table | None = None
    error: str | None = None
    is_usage: bool = False


async def perform(job: Job, folder: str | None = None) -> Done:
    """`folder` is where a file that the query names is looked for."""
    process = await asyncio.create_subprocess_exec(
        *_COMMAND, stdin=PIPE, stdout=PIPE, cwd=folder, start_new_session=True
    )
    assert process.stdin and process.stdout
    try:
        # The pipe stays open: the process ends when it closes, as when the daemon is killed.
        process.stdin.write(msgspec.json.encode(job) + b"\n")
        output = await process.stdout.read()
        code = await process.wait()
    finally:
        process.stdin.close()
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await to_the_end(process.communicate())
    if code:
        raise _ended(job.query if output.startswith(CAUGHT_UP) else None, code)
    done = msgspec.json.decode(output, type=Done)
    if done.error:
        raise (UsageError if done.is_usage else OrchestrataError)(done.error)
    return done


def _ended(query: Query | None, code: int) -> OrchestrataError:
    if query and code == -signal.SIGALRM:
        return OrchestrataError(
            f"The query was stopped after {query.timeout:g} seconds.",
            "Narrow it, or give it longer with --timeout.",
        )
    if query:
        return OrchestrataError(
            "The query ran out of memory, or crashed the store.", "Narrow it. Nothing was lost."
        )
    if code == -signal.SIGALRM:
        return OrchestrataError(f"The graph's store gave no answer for {STEP_SECONDS} seconds.")
    return OrchestrataError(
        f"The graph's store failed with status {code}; the daemon's log may say why.",
        "`orchestrata graph rebuild` makes it again from the ledger.",
    )
