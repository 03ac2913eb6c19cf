"""Limits on memory, processes and disk, measured from outside while a sandbox is live."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from orchestrata.config.settings import Limits
from orchestrata.config.units import format_size
from orchestrata.sandbox.profile import Profile

_POLL_SECONDS = 0.2
# However large the workspace, measuring it takes at most this share of a core.
_DISK_DUTY = 0.05
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


async def first_breach(init_pid: int, profile: Profile) -> str:
    """Returns, with the reason, only once a limit has been passed."""
    limits = profile.limits
    folders = [mount.source for mount in profile.mounts if mount.writable]
    measure_disk_at = 0.0
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if reason := _process_breach(Path(f"/proc/{init_pid}/root/proc"), limits):
            return reason
        if _layer_use(Path(f"/proc/{init_pid}/root"), profile) > limits.scratch:
            key = "disk" if limits.disk < limits.memory else "memory"
            return _reason(f"{format_size(limits.scratch)} in caches and installs", key)
        if (started := time.monotonic()) >= measure_disk_at:
            if await asyncio.to_thread(_disk_use, folders) > limits.disk:
                return _reason(f"{format_size(limits.disk)} of disk", "disk")
            measure_disk_at = started + (time.monotonic() - started) / _DISK_DUTY


def _reason(amount: str, key: str) -> str:
    return f"It used more than {amount}. Raise `limits.{key}` if it needs that."


def _process_breach(proc: Path, limits: Limits) -> str | None:
    statuses = _read_all(proc, "status")
    if _total(_THREADS, statuses) > limits.processes:
        return _reason(f"{limits.processes} processes and threads", "processes")
    # The resident size is cheap to read, but counts a page once for each process that shares it.
    if (
        _total(_RESIDENT, statuses) * 1024 > limits.memory
        and _total(_PROPORTIONAL, _read_all(proc, "smaps_rollup")) * 1024 > limits.memory
    ):
        return _reason(f"{format_size(limits.memory)} of memory", "memory")
    return None


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))


def _read_all(proc: Path, name: str) -> bytes:
    """One file of every process. Any of them, or the whole sandbox, may end meanwhile."""
    texts = []
    with contextlib.suppress(OSError):
        for pid in filter(str.isdigit, os.listdir(proc)):
            with contextlib.suppress(OSError), open(f"{proc}/{pid}/{name}", "rb") as file:
                texts.append(file.read())
    return b"".join(texts)


def _layer_use(root: Path, profile: Profile) -> int:
    """What was written over the layered folders. It is held in memory, with no size of its own."""
    total = 0
    for mount in profile.mounts:
        with contextlib.suppress(OSError):
            if (
                mount.layered
                and not (use := os.statvfs(f"{root}{mount.target}")).f_flag & os.ST_RDONLY
            ):
                total += (use.f_blocks - use.f_bfree) * use.f_frsize
    return total


def _disk_use(folders: Iterable[Path]) -> int:
    total, pending = 0, [str(folder) for folder in folders]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                total += entry.stat(follow_symlinks=False).st_blocks * 512
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return total
