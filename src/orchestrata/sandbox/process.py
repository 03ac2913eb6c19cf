"""Running one command in one sandbox, and leaving no process behind."""

import asyncio
import contextlib
import marshal
import os
import resource
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Coroutine, Sequence
from typing import Any, TypeVar

from orchestrata.config.units import format_duration
from orchestrata.domain.errors import Blocked
from orchestrata.domain.threads import to_the_end
from orchestrata.sandbox.clock import Clock
from orchestrata.sandbox.enclosure import Enclosure, Plan
from orchestrata.sandbox.linux import Namespaces
from orchestrata.sandbox.pipes import Pipes
from orchestrata.sandbox.profile import HAS_NAMESPACES, Profile
from orchestrata.sandbox.watchdog import first_breach

T = TypeVar("T")

_START_SECONDS = 30
_passed_self_test = False


class Stopped(Exception):
    """The work in a sandbox was cut short. The message says why."""


class Sandbox:
    """A live sandbox. `listeners` accept the connections made to its loopback ports."""

    def __init__(
        self,
        profile: Profile,
        pipe: Pipes,
        enclosure: Enclosure,
        listeners: dict[int, socket.socket],
    ) -> None:
        self.pipe = pipe
        self.listeners = listeners
        self.clock = Clock(profile.limits.timeout)
        self._profile = profile
        self._enclosure = enclosure

    async def bounded(self, work: Coroutine[Any, Any, T], *stops: asyncio.Future[str]) -> T:
        """Await the work, then end the sandbox.

        Raises `Stopped` at a limit, or when one of `stops` gives a reason.
        """
        timeout = self._profile.limits.timeout
        working = asyncio.create_task(work)
        watching = asyncio.create_task(first_breach(self._enclosure, self._profile))
        waits: list[asyncio.Future[Any]] = [working, watching, self.clock.expired, *stops]
        self.clock.start()
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            for stop in (*stops, watching):
                if stop.done():
                    raise Stopped(stop.result())
            if not working.done():
                raise Stopped(
                    f"It timed out after {format_duration(timeout)}. "
                    "Raise `--timeout` if it needs longer."
                )
            return working.result()
        finally:
            self.clock.stop()
            self.pipe.kill()
            working.cancel()
            watching.cancel()
            await asyncio.gather(working, watching, return_exceptions=True)


@contextlib.asynccontextmanager
async def confine(
    profile: Profile, argv: Sequence[str], *, merge_stderr: bool = False
) -> AsyncIterator[Sandbox]:
    """Start `argv` in a sandbox. When the block ends, so has every process in it.

    Call this from the main thread: a sandbox dies with the thread that started it.
    """
    if not HAS_NAMESPACES:
        await _require_self_test(profile)
    async with start(profile, argv, merge_stderr=merge_stderr) as sandbox:
        yield sandbox


async def _require_self_test(profile: Profile) -> None:
    """Seatbelt's policy language is undocumented, so each daemon sees for itself that it holds."""
    global _passed_self_test
    from orchestrata.sandbox import self_test

    if not _passed_self_test and (flaws := await self_test.flaws(profile.host_path)):
        raise Blocked(
            f"The sandbox failed its self-test, so nothing was run: it {', and '.join(flaws)}.",
            "Use Linux, in a virtual machine if need be.",
        )
    _passed_self_test = True


@contextlib.asynccontextmanager
async def start(
    profile: Profile, argv: Sequence[str], *, merge_stderr: bool = False
) -> AsyncIterator[Sandbox]:
    """As `confine`, but it takes the sandbox on trust. Only the self-test may."""
    async with contextlib.AsyncExitStack() as cleanup:
        enclosure = _enclosure(profile, cleanup)
        channel, theirs = socket.socketpair()
        cleanup.enter_context(channel)
        with theirs, contextlib.ExitStack() as shared:
            inherited = [theirs.fileno()]

            def share(data: bytes) -> int:
                inherited.append(descriptor := _nameless_file())
                shared.callback(os.close, descriptor)
                os.pwrite(descriptor, data, 0)
                return descriptor

            plan = enclosure.plan(argv, share)
            request = share(_request(profile, plan, theirs.fileno()))
            command, descriptors = [*plan.wrapper, str(request)], [*inherited, *plan.descriptors]

            async def spawn() -> Pipes:
                process, pipe = await asyncio.get_running_loop().subprocess_exec(
                    Pipes,
                    *command,
                    stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                    cwd=plan.cwd,
                    env={},
                    pass_fds=descriptors,
                    start_new_session=True,
                )
                cleanup.push_async_callback(_end, process, pipe, enclosure)
                # This comes first in the end: a launcher that still waits for our word then exits.
                cleanup.callback(channel.close)
                enclosure.started(process.get_pid())
                return pipe

            # Cancelled while it connects the pipes, asyncio would wait for them for ever.
            pipe = await to_the_end(spawn())
        listeners = await _receive_listeners(channel, plan.ports, cleanup)
        if listeners is None:
            raise await _start_failure(pipe)
        channel.send(b"!")
        yield Sandbox(profile, pipe, enclosure, listeners | plan.listeners)


def _enclosure(profile: Profile, cleanup: contextlib.AsyncExitStack) -> Enclosure:
    if HAS_NAMESPACES:
        return Namespaces(profile, cleanup)
    from orchestrata.sandbox.macos import Seatbelt

    return Seatbelt(profile, cleanup)


def _nameless_file() -> int:
    if HAS_NAMESPACES:
        return os.memfd_create("data")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _request(profile: Profile, plan: Plan, channel: int) -> bytes:
    limits = [
        *plan.rlimits,
        (resource.RLIMIT_FSIZE, 2 * profile.limits.disk),
        (resource.RLIMIT_CORE, 0),
    ]
    return marshal.dumps((channel, plan.ports, limits, list(plan.argv), plan.env))


async def _receive_listeners(
    channel: socket.socket, ports: tuple[int, ...], cleanup: contextlib.AsyncExitStack
) -> dict[int, socket.socket] | None:
    """None if the launcher never reported, or sent anything but listeners on these ports."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        async with asyncio.timeout(_START_SECONDS):
            await readable.wait()
    except TimeoutError:
        return None
    finally:
        loop.remove_reader(channel)
    word, descriptors, _, _ = socket.recv_fds(channel, 1, len(ports))
    received = [cleanup.enter_context(socket.socket(fileno=each)) for each in descriptors]
    if not word or [each.getsockname() for each in received] != [("127.0.0.1", p) for p in ports]:
        return None
    return dict(zip(ports, received, strict=True))


async def _start_failure(pipe: Pipes) -> Blocked:
    said = ""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(1):
            await pipe.stderr_closed.wait()
            said = pipe.stderr or (await pipe.read_line() or b"").decode(errors="replace")
    return Blocked(
        f"The sandbox could not start, so nothing was run: {said or 'it gave no reason'}.",
        "`orchestrata doctor` says what this machine lacks.",
    )


async def _end(process: asyncio.SubprocessTransport, pipe: Pipes, enclosure: Enclosure) -> None:
    try:
        pipe.kill()
        await pipe.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await enclosure.empty()
            async with asyncio.timeout(1):
                await pipe.stderr_closed.wait()
    finally:
        process.close()
