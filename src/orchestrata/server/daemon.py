"""The daemon's life: one to a state folder, from recovery to a stop that loses nothing."""

import asyncio
import contextlib
import fcntl
import functools
import os
import signal
import sqlite3
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrata.domain.errors import UnusableState, UsageError
from orchestrata.domain.places import SOCKET_NAME
from orchestrata.domain.requests import MAX_REQUEST_BYTES
from orchestrata.domain.threads import first_of, wait_at_most
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.tasks.recovery import recover
from orchestrata.ledger.soundness import is_damage, suspected
from orchestrata.redaction.logs import log_through
from orchestrata.server import agent_tools, executors, guard
from orchestrata.server.activity import Activity
from orchestrata.server.connection import serve_lines
from orchestrata.server.feeds import feeds_of
from orchestrata.server.freeauto.switch import freeauto_of
from orchestrata.server.network.switch import listeners_of
from orchestrata.server.pulls import follower_of
from orchestrata.server.upkeep import upkeep_of

if TYPE_CHECKING:
    from orchestrata.server.workflows import ServedWorkflow

IDLE_SECONDS = 600
_LOCK_WAIT_SECONDS = 2


def serve(
    state: Path,
    idle_seconds: float | None,
    ready: Callable[[], None] = lambda: None,
    served: "ServedWorkflow | None" = None,
) -> None:
    """Run until stopped, or until there has been nothing to do for `idle_seconds`."""
    state = state.resolve()
    # If whoever started us ignores it, every exit status is lost.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with contextlib.ExitStack() as held:
        try:
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
            state.chmod(0o700)
            # It may lie in a repository, such as one of dotfiles.
            if not any(os.path.lexists(state / name) for name in (".git", ".gitignore")):
                (state / ".gitignore").write_text("*\n")
            # A socket's path may be only 107 bytes long, so it is bound by its relative name.
            os.chdir(state)
            held.enter_context(only_daemon(state))
        except OSError as error:
            raise UnusableState(str(state), error) from error
        try:
            asyncio.run(_run(state, idle_seconds, ready, served))
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise suspected(state / "ledger.sqlite", error) from error
            raise


@contextlib.contextmanager
def only_daemon(state: Path) -> Iterator[None]:
    """Hold the lock. Its file names the process, for whoever needs to find it."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    with open(state / "daemon.pid", "a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise UsageError(
                        f"Another daemon is using {state}.", "End it with `orchestrata stop`."
                    ) from None
                time.sleep(0.02)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield


async def _run(
    state: Path,
    idle_seconds: float | None,
    ready: Callable[[], None],
    served: "ServedWorkflow | None",
) -> None:
    kernel = Kernel(state)
    agent_tools.register(kernel)
    executors.register(kernel)
    services, activity = kernel.services, Activity()
    services.rulebooks.methods = guard.governed_methods()
    services.redactor.add_environment(os.environ)
    log_through(services.redactor, "%(asctime)s %(levelname)s %(name)s: %(message)s")
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, activity.stopping.set)
    stopping = asyncio.create_task(activity.stopping.wait())
    stopping.add_done_callback(lambda _: services.ledger.writer.stop_waiting())

    connected = functools.partial(serve_lines, kernel, activity)
    server = await asyncio.start_unix_server(connected, SOCKET_NAME, limit=MAX_REQUEST_BYTES)
    os.chmod(SOCKET_NAME, 0o600)
    upkeep = asyncio.create_task(upkeep_of(kernel).run(activity))
    try:
        await recover(kernel)
        await freeauto_of(services).resume(os.environ)
        await listeners_of(kernel, activity).resume()
        follower_of(kernel).offer(dict(os.environ))
        feeds_of(services).offer(os.environ)
        activity.recovered.set()
        async with served.opened(kernel) if served else contextlib.nullcontext() as service:
            ready()
            if served and service:
                await _until_stopped(served.run(service), activity)
            else:
                await _until_done(kernel, activity, idle_seconds)
    finally:
        activity.stopping.set()
        activity.recovered.set()
        server.close()
        Path(SOCKET_NAME).unlink(missing_ok=True)
        upkeep.cancel()
        await listeners_of(kernel, activity).close()
        await follower_of(kernel).close()
        await kernel.dispatcher.suspend()
        await asyncio.gather(*activity.requests, return_exceptions=True)
        # A request that was under way may have queued one more task.
        await kernel.dispatcher.suspend()
        await freeauto_of(services).close()
        await feeds_of(services).close()
        await asyncio.wait([upkeep])
        await services.close()


async def _until_stopped(work: Coroutine[Any, Any, None], activity: Activity) -> None:
    """It counts as a connection, so that no newer client takes the daemon for idle."""
    with activity.in_use():
        await first_of(work, activity.stopping.wait())


async def _until_done(kernel: Kernel, activity: Activity, idle_seconds: float | None) -> None:
    while not activity.stopping.is_set():
        in_use = activity.connections or activity.requests or freeauto_of(kernel.services).listening
        if kernel.dispatcher.active or in_use:
            activity.touch()
        elif idle_seconds is not None and time.monotonic() - activity.last >= idle_seconds:
            return
        await wait_at_most(activity.stopping, idle_seconds and idle_seconds / 10)
