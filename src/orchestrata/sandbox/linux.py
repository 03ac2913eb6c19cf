"""A sandbox of namespaces, made by bubblewrap. It is watched through its own `/proc`."""

import asyncio
import contextlib
import json
import os
import re
import resource
from collections.abc import Sequence
from pathlib import Path

from orchestrata.config.system import BUBBLEWRAP, locate
from orchestrata.sandbox import bubblewrap
from orchestrata.sandbox.enclosure import Plan, Share, Use
from orchestrata.sandbox.profile import LAUNCHER, PYTHON, Profile

# The kernel refuses a fork only past what the watchdog reports, so that the user gets a reason.
_PROCESS_SLACK = 64
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


class Namespaces:
    scratch_folders: tuple[Path, ...] = ()

    def __init__(self, profile: Profile, cleanup: contextlib.AsyncExitStack) -> None:
        self._profile = profile
        self._program = locate(BUBBLEWRAP, profile.host_path)
        self._info = os.memfd_create("info")
        cleanup.callback(os.close, self._info)

    def plan(self, argv: Sequence[str], share: Share) -> Plan:
        profile = self._profile
        return Plan(
            wrapper=[
                *(self._program, "--info-fd", str(self._info)),
                *bubblewrap.arguments(self._program, profile, share),
                *(PYTHON, "-I", "-S", str(LAUNCHER)),
            ],
            argv=argv,
            env=profile.whole_env,
            ports=(*profile.ports, *profile.forwarded),
            rlimits=((resource.RLIMIT_NPROC, profile.limits.processes + _PROCESS_SLACK),),
            descriptors=(self._info,),
        )

    def started(self, pid: int) -> None:
        """Bubblewrap ties the sandbox's life to the daemon's by itself."""

    def use(self) -> Use:
        root = f"/proc/{self._init_pid()}/root"
        statuses = _read_all(f"{root}/proc", "status")
        memory = _total(_RESIDENT, statuses) * 1024
        # The resident size is cheap to read, but counts a shared page once for each process.
        if memory > self._profile.limits.memory:
            memory = _total(_PROPORTIONAL, _read_all(f"{root}/proc", "smaps_rollup")) * 1024
        return Use(_total(_THREADS, statuses), memory, self._layer_use(root))

    async def empty(self) -> None:
        """The first process of a namespace becomes a zombie only after all the others are gone."""
        stat = Path(f"/proc/{self._init_pid()}/stat")
        with contextlib.suppress(OSError):
            while stat.read_bytes().rpartition(b") ")[2][:1] != b"Z":
                await asyncio.sleep(0.001)

    def _init_pid(self) -> int:
        """The sandbox's first process, or 0 if bubblewrap never got that far."""
        try:
            return int(json.loads(os.pread(self._info, 4096, 0))["child-pid"])
        except ValueError:
            return 0

    def _layer_use(self, root: str) -> int:
        """What was written over the layered folders is held in memory, with no size of its own."""
        total = 0
        for mount in self._profile.mounts:
            with contextlib.suppress(OSError):
                use = os.statvfs(f"{root}{mount.target}") if mount.layered else None
                if use and not use.f_flag & os.ST_RDONLY:
                    total += (use.f_blocks - use.f_bfree) * use.f_frsize
        return total


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))


def _read_all(proc: str, name: str) -> bytes:
    """One file of every process. Any of them, or the whole sandbox, may end meanwhile."""
    texts = []
    with contextlib.suppress(OSError):
        for pid in filter(str.isdigit, os.listdir(proc)):
            with contextlib.suppress(OSError), open(f"{proc}/{pid}/{name}", "rb") as file:
                texts.append(file.read())
    return b"".join(texts)
