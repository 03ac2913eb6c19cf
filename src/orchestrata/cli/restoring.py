"""What `restore` and `repair` share. They work on the files, as the daemon may not even start."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from orchestrata.cli.output import note, say, say_json
from orchestrata.client import Client, DaemonLost
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import state_folder
from orchestrata.domain.storage import Restored
from orchestrata.domain.text import counted, some


@contextlib.contextmanager
def without_daemon() -> Iterator[None]:
    from orchestrata.server.daemon import only_daemon

    with contextlib.suppress(DaemonLost):
        if (running := Client.running(os.environ)) and not running.stop(if_idle=True).stopping:
            raise OrchestrataError("The daemon is at work.", "End it with `orchestrata stop`.")
    state = Path(state_folder(os.environ))
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with only_daemon(state):
            yield
    except (OSError, sqlite3.Error) as error:
        raise OrchestrataError(f"It could not be finished: {error}.", "Nothing is lost.") from error


def show(result: Restored, as_json: bool) -> None:
    for problem in result.problems:
        note(problem, "yellow")
    if as_json:
        say_json(result)
        return
    tasks = counted(result.tasks, "task")
    say(f"The ledger now has {tasks}." if result.changed else f"The ledger is sound: {tasks}.")
    if result.incomplete and result.replaced:
        say(f"These tables could not be read whole: {some(result.incomplete, 8)}.")
    if result.backup:
        lost = "What could not be read" if result.incomplete and result.replaced else "It"
        say(f"{lost} is as it was at {result.made}, from {result.backup}")
    elif result.incomplete:
        say("There was no backup to make up for what is lost. If you have one, `restore` it.")
    if result.replaced:
        say(f"The ledger that was there is kept in {result.replaced}")
    if result.blocked:
        say(f"These may have gone on since, so they wait for you: {some(result.blocked)}.")
