"""The seam between running a command and one system's way of confining it."""

import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct, field

# Turns data into a descriptor that the sandbox program will inherit.
Share = Callable[[bytes], int]


class Plan(Struct, frozen=True, kw_only=True):
    """`wrapper` starts the launcher, which binds `ports`, lowers `rlimits` and becomes `argv`.

    `listeners` were bound outside.
    """

    wrapper: list[str]
    argv: Sequence[str]
    env: dict[str, str]
    cwd: Path | None = None
    ports: tuple[int, ...] = ()
    listeners: dict[int, socket.socket] = field(default_factory=dict)
    rlimits: tuple[tuple[int, int], ...] = ()
    descriptors: tuple[int, ...] = ()


class Use(Struct, frozen=True):
    """`scratch` is what was written outside the writable mounts. Sizes are in bytes."""

    threads: int
    memory: int
    scratch: int = 0


class Enclosure(Protocol):
    """One sandbox. What it sets up lasts until the exit stack that it was made with closes."""

    scratch_folders: tuple[Path, ...]

    def plan(self, argv: Sequence[str], share: Share) -> Plan: ...

    def started(self, pid: int) -> None: ...

    def use(self) -> Use: ...

    async def empty(self) -> None:
        """Its first process has been killed. Return once all the others are gone."""
