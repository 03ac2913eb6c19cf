"""Backups, repairs and the removal of what is no longer needed."""

from typing import Literal

from msgspec import Struct

from orchestrata.domain.requests import Params

RemovedKind = Literal["transcript", "ref", "workspace", "cache", "backup", "log"]


class Collect(Params, frozen=True):
    """`older_than` is a duration as a user types it, in place of `storage.keep`."""

    dry_run: bool = False
    older_than: str | None = None


class Removed(Struct, frozen=True):
    """`name` is a task's id, a ref or a path. `size` is in bytes, and 0 for a ref."""

    kind: RemovedKind
    name: str
    size: int


class Collected(Struct, frozen=True):
    """`open_tasks` are neither landed nor rejected, and so keep their work and their events."""

    dry_run: bool
    removed: tuple[Removed, ...]
    open_tasks: int
    problems: tuple[str, ...]


class BackedUp(Struct, frozen=True):
    path: str
    size: int
    tasks: int
    problems: tuple[str, ...]


class Restored(Struct, frozen=True):
    """`replaced` is the folder with the files that were there before, if any were.

    `made` is the time of the `backup` that was used. `incomplete` names the tables of a damaged
    ledger that could not be read whole.
    """

    changed: bool
    tasks: int
    backup: str | None = None
    made: str | None = None
    replaced: str | None = None
    incomplete: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
