"""Limits on memory, processes and disk, measured from outside while a sandbox is live."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from orchestrata.config.units import format_size
from orchestrata.sandbox.enclosure import Enclosure
from orchestrata.sandbox.profile import Profile

_POLL_SECONDS = 0.2
# However large the workspace, measuring it takes at most this share of a core.
_DISK_DUTY = 0.05


async def first_breach(enclosure: Enclosure, profile: Profile) -> str:
    """Returns, with the reason, only once a limit has been passed."""
    limits = profile.limits
    folders = [mount.source for mount in profile.mounts if mount.writable]
    folders += enclosure.scratch_folders
    measure_disk_at = 0.0
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        use = enclosure.use()
        if use.threads > limits.processes:
            return _reason(f"{limits.processes} processes and threads", "processes")
        if use.memory > limits.memory:
            return _reason(f"{format_size(limits.memory)} of memory", "memory")
        if use.scratch > limits.scratch:
            key = "disk" if limits.disk < limits.memory else "memory"
            return _reason(f"{format_size(limits.scratch)} in caches and installs", key)
        if (started := time.monotonic()) >= measure_disk_at:
            if await asyncio.to_thread(_disk_use, folders) > limits.disk:
                return _reason(f"{format_size(limits.disk)} of disk", "disk")
            measure_disk_at = started + (time.monotonic() - started) / _DISK_DUTY


def _reason(amount: str, key: str) -> str:
    return f"It used more than {amount}. Raise `limits.{key}` if it needs that."


def _disk_use(folders: Iterable[Path]) -> int:
    total, pending = 0, [str(folder) for folder in folders]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                total += entry.stat(follow_symlinks=False).st_blocks * 512
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return total
