"""One SWI-Prolog child that speaks JSON lines and cannot outlive us."""

import asyncio
import fcntl
import json
import os
import re
import resource
import shutil
import signal
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrata.domain.errors import UsageError
from orchestrata.domain.threads import to_the_end

_OPTIONS = (
    *("-f", "none", "-F", "none", "--no-packs"),
    *("--no-threads", "--no-signals", "--no-tty", "--quiet", "--stack-limit=256m"),
    *("-g", "serve", "-t", "halt", str(Path(__file__).with_name("prolog") / "serve.pl")),
)
# Atoms and big numbers live outside the stacks, so Prolog's own limit does not cover them.
_MEMORY_BYTES = 768 * 1024**2
_LONGEST_REPLY = 16 * 1024**2
_START_SECONDS = 30
_SURROGATE = re.compile("[\ud800-\udfff]")
_CURE = "Run `orchestrata doctor --fix`, or install SWI-Prolog 9 or later."


class Prolog:
    """Not for concurrent use. After `kill`, `start` gives a fresh process."""

    def __init__(self, swipl: str) -> None:
        self._swipl = swipl
        self._process: Process | None = None
        self._lifeline: int | None = None

    async def start(self) -> None:
        if self._lifeline is not None:
            return
        await self.close()
        try:
            async with asyncio.timeout(_START_SECONDS):
                await to_the_end(self._spawn())
                if await self.receive() != ["ready"]:
                    raise EOFError
        except (OSError, EOFError, ValueError) as error:
            self.kill()
            detail = await self.close() or getattr(error, "strerror", None) or "it gave no answer"
            raise UsageError(
                f"SWI-Prolog ({self._swipl}) did not start: {detail}.", _CURE
            ) from None
        except BaseException:
            self.kill()
            raise

    def send(self, message: object) -> None:
        assert self._process and self._process.stdin
        line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        self._process.stdin.write(f"{_SURROGATE.sub(chr(0xFFFD), line)}\n".encode())

    async def receive(self) -> Any:
        """The next message. Raises EOFError if the process has ended."""
        assert self._process and self._process.stdout
        line = await self._process.stdout.readuntil(b"\n")
        return json.loads(line.decode(errors="replace"))

    def kill(self) -> None:
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None

    async def close(self) -> str:
        """End the process, wait for it, and return the last line of its stderr."""
        self.kill()
        if self._process is None:
            return ""
        _, stderr = await self._process.communicate()
        self._process = None
        return stderr.decode(errors="replace").strip(".\n ").rpartition("\n")[2]

    async def _spawn(self) -> None:
        far_end, self._lifeline = os.pipe()
        try:
            self._process = await asyncio.create_subprocess_exec(
                self._swipl,
                *_OPTIONS,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                executable=shutil.which(self._swipl) or self._swipl,
                env={"LC_ALL": "C.UTF-8"},
                cwd="/",
                pass_fds=[far_end],
                start_new_session=True,
                limit=_LONGEST_REPLY,
            )
            with suppress(ProcessLookupError):
                _kill_on_close(far_end, self._process.pid)
                resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))
                # The user's own `ulimit` may be lower, and cannot be raised.
                hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
                most = _MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(hard, _MEMORY_BYTES)
                resource.prlimit(self._process.pid, resource.RLIMIT_DATA, (most, most))
        finally:
            os.close(far_end)


def _kill_on_close(pipe: int, group: int) -> None:
    """Have the kernel kill the group when the pipe's other end closes, as it does if we die.

    This needs no help from Prolog, which may be deep in a loop, and unlike a parent-death signal
    it needs no code to run between fork and exec.
    """
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
