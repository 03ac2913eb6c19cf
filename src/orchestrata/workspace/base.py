"""The seam for where an agent works."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct

from orchestrata.sandbox.profile import Mount


class Collected(Struct, frozen=True):
    """Objects that are now in the user's repository.

    `tree` is the change. `whole_tree` also holds ignored files, and `own_commits` are those that
    the agent made. `left_out` names all that the workspace holds beyond the change.
    """

    tree: str
    whole_tree: str
    own_commits: tuple[str, ...]
    left_out: tuple[str, ...]
    holds_a_token: bool = False


class LiveWorkspace(Protocol):
    """What a child needs of its parent's, which may be on another machine."""

    async def snapshot(self) -> str:
        """The tree of its change so far, while its agent is still at work. One at a time."""

    async def bring_in(self, old: str, new: str) -> None:
        """Change its files as the commit `new` does the snapshot `old`, or else none of them."""


class Workspace(LiveWorkspace, Protocol):
    @property
    def home(self) -> Path:
        """Its scratch home, on the host."""

    async def prepare(self, base: str, start: str, branch: str) -> None:
        """Make it ready for a run. One that is on this base already keeps its files."""

    def mounts(self, home: Path, *, writable: bool) -> tuple[Mount, ...]:
        """How a sandbox shows it, and the scratch home that goes with it."""

    def read(self, name: str) -> str | None:
        """The text of one of its files, if that does not lead out of it."""

    def stand_by(self) -> None:
        """Get ready for `collect` while the agent works. That call must follow."""

    async def collect(self) -> Collected: ...

    def mark_saved(self) -> None:
        """Say that refs now hold what was collected."""

    async def release(self) -> None:
        """Give up its files, but keep its home. Refuses as `remove` does."""

    async def remove(self) -> None:
        """Refuses while it may hold work that is not saved."""
