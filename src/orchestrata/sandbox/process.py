"""Running one command in one sandbox, and leaving no process behind."""

import asyncio
import contextlib
import json
import marshal
import os
import resource
import socket
import subprocess
from collections.abc import AsyncIterator, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

from orchestrata.config.system import BUBBLEWRAP, locate
from orchestrata.config.units import format_duration
from orchestrata.domain.errors import Blocked
from orchestrata.sandbox import bubblewrap
from orchestrata.sandbox.pipes import Pipes
from orchestrata.sandbox.profile import Profile
from orchestrata.sandbox.watchdog import first_breach

T = TypeVar("T")

_START_SECONDS = 30
# The kernel refuses a fork only past what the watchdog reports, so that the user gets a reason.
_PROCESS_SLACK = 64


class Stopped(Exception):
    """The work in a sandbox was cut short. The message says why."""


class Sandbox:
    """A live sandbox. `listeners` accept the connections made to its loopback ports."""

    def __init__(
        self, profile: Profile, pipe: Pipes, init_pid: int, listeners: dict[int, socket.socket]
    ) -> None:
        self.pipe = pipe
        self.listeners = listeners
        self._profile = profile
        self._init_pid = init_pid

    async def bounded(self, work: Coroutine[Any, Any, T], *stops: asyncio.Future[str]) -> T:
        """Await the work, then end the sandbox.

        Raises `Stopped` at a limit, or when one of `stops` gives a reason.
        """
        timeout = self._profile.limits.timeout
        working = asyncio.create_task(work)
        watching = asyncio.create_task(first_breach(self._init_pid, self._profile))
        waits: list[asyncio.Future[Any]] = [working, watching, *stops]
        try:
            await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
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
    loop, program = asyncio.get_running_loop(), locate(BUBBLEWRAP, profile.host_path)
    async with contextlib.AsyncExitStack() as cleanup:
        channel, theirs = socket.socketpair()
        cleanup.enter_context(channel)
        info = os.memfd_create("info")
        cleanup.callback(os.close, info)
        with theirs, contextlib.ExitStack() as shared:
            inherited = [theirs.fileno(), info]

            def share(data: bytes) -> int:
                inherited.append(descriptor := os.memfd_create("data"))
                shared.callback(os.close, descriptor)
                os.pwrite(descriptor, data, 0)
                return descriptor

            request = share(_request(profile, argv, theirs.fileno()))
            command = [
                *(program, "--info-fd", str(info)),
                *bubblewrap.arguments(program, profile, share),
                *(bubblewrap.PYTHON, "-I", "-S", str(bubblewrap.LAUNCHER), str(request)),
            ]
            stderr = subprocess.STDOUT if merge_stderr else subprocess.PIPE
            process, pipe = await loop.subprocess_exec(
                Pipes, *command, stderr=stderr, env={}, pass_fds=inherited, start_new_session=True
            )
        cleanup.push_async_callback(_end, process, pipe, info)
        listeners = await _receive_listeners(channel, profile.ports, cleanup)
        if listeners is None:
            raise await _start_failure(pipe)
        channel.send(b"!")
        yield Sandbox(profile, pipe, _init_pid(info), listeners)


def _request(profile: Profile, argv: Sequence[str], channel: int) -> bytes:
    limits = [
        (resource.RLIMIT_NPROC, profile.limits.processes + _PROCESS_SLACK),
        (resource.RLIMIT_FSIZE, 2 * profile.limits.disk),
        (resource.RLIMIT_CORE, 0),
    ]
    env = {"LANG": "C.UTF-8", "PATH": "/usr/bin:/bin", **profile.env, "HOME": str(profile.home)}
    return marshal.dumps((channel, profile.ports, limits, list(argv), env))


async def _receive_listeners(
    channel: socket.socket, ports: tuple[int, ...], cleanup: contextlib.AsyncExitStack
) -> dict[int, socket.socket] | None:
    """None if the launcher never reported, or sent anything but listeners on these ports."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await asyncio.wait_for(readable.wait(), _START_SECONDS)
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
        f"The sandbox could not start, so nothing was run: {said or 'bubblewrap gave no reason'}.",
        "`orchestrata doctor` says what this machine lacks.",
    )


def _init_pid(info: int) -> int:
    """The sandbox's first process, or 0 if bubblewrap never got that far."""
    try:
        return int(json.loads(os.pread(info, 4096, 0))["child-pid"])
    except ValueError:
        return 0


async def _end(process: asyncio.SubprocessTransport, pipe: Pipes, info: int) -> None:
    """Kill bubblewrap, which takes the PID namespace with it, and wait until that is empty."""
    try:
        pipe.kill()
        await pipe.wait()
        # The first process of a namespace becomes a zombie only after all the others are gone.
        with contextlib.suppress(OSError, TimeoutError):
            stat = Path(f"/proc/{_init_pid(info)}/stat")
            async with asyncio.timeout(_START_SECONDS):
                while stat.read_bytes().rpartition(b") ")[2][:1] != b"Z":
                    await asyncio.sleep(0.001)
            await asyncio.wait_for(pipe.stderr_closed.wait(), 1)
    finally:
        process.close()
