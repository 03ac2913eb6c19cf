"""A sandbox under Seatbelt, which shares the machine's paths, loopback and process table."""

import asyncio
import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import psutil

from orchestrata.config.system import SEATBELT, locate
from orchestrata.sandbox import seatbelt
from orchestrata.sandbox.enclosure import Plan, Share, Use
from orchestrata.sandbox.profile import LAUNCHER, PYTHON, Profile
from orchestrata.sandbox.relocation import Relocation

_MARK = "ORCHESTRATA_SANDBOX"
# Its input ends when the daemon does, however that happens.
_KEEPER = 'read line; kill -KILL "-$0"'


class Seatbelt:
    def __init__(self, profile: Profile, cleanup: contextlib.AsyncExitStack) -> None:
        self._profile = profile
        self._cleanup = cleanup
        self._program = locate(SEATBELT, profile.host_path)
        folder = tempfile.TemporaryDirectory(prefix="orchestrata-", ignore_cleanup_errors=True)
        self._folder = Path(cleanup.enter_context(folder)).resolve()
        self._group = 0
        self.scratch_folders: tuple[Path, ...] = (self._folder,)

    def plan(self, argv: Sequence[str], share: Share) -> Plan:
        profile, keep = self._profile, self._cleanup.enter_context
        listeners = {port: keep(socket.create_server(("127.0.0.1", 0))) for port in profile.ports}
        ports = {port: listener.getsockname()[1] for port, listener in listeners.items()}
        moved = Relocation(profile, self._folder, ports)
        rights = keep(moved.laid_out())
        env = {name: moved.text(value) for name, value in profile.whole_env.items()}
        return Plan(
            wrapper=[
                *(self._program, *seatbelt.arguments(rights)),
                *(PYTHON, "-I", "-S", str(moved.path(LAUNCHER))),
            ],
            argv=[*map(moved.text, argv)],
            env=env | {"TMPDIR": str(moved.temporary), _MARK: self._folder.name},
            cwd=moved.path(profile.cwd),
            listeners=listeners,
        )

    def started(self, pid: int) -> None:
        self._group = pid
        command = ["/bin/sh", "-c", _KEEPER, str(pid)]
        keeper = subprocess.Popen(command, stdin=subprocess.PIPE, env={}, start_new_session=True)
        self._cleanup.enter_context(keeper)
        self._cleanup.callback(keeper.kill)

    def use(self) -> Use:
        threads = memory = 0
        for process in self._members():
            with contextlib.suppress(psutil.Error):
                threads += process.num_threads()
                memory += process.memory_info().rss
        return Use(threads, memory)

    async def empty(self) -> None:
        while members := self._members():
            for process in members:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            await asyncio.sleep(0.005)

    def _members(self) -> list[psutil.Process]:
        """One that leaves the process group still has the environment that it was started with."""
        members = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.status() != psutil.STATUS_ZOMBIE and (
                    (self._group and os.getpgid(process.pid) == self._group)
                    or process.environ().get(_MARK) == self._folder.name
                ):
                    members.append(process)
        return members
