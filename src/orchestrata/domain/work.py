"""What a run produces, before it is judged."""

from typing import Literal

from msgspec import Struct

from orchestrata.domain.records import WaitingFor

SYMLINK_MODE = "120000"
SUBMODULE_MODE = "160000"
# How `left_out` ends the entry for an edit inside a submodule.
IN_SUBMODULE = " (in a submodule)"

Action = Literal["added", "modified", "deleted"]


class Change(Struct, frozen=True):
    """One path of a tree diff. A rename is a deletion and an addition."""

    path: str
    action: Action
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


class Candidate(Struct, frozen=True):
    """`commit` is None if the tree still equals the base.

    `unmet` is what a team could not do, which no further attempt will mend. If it `awaits` a
    person, it is not judged yet, and `unmet` says what they are wanted for.
    """

    commit: str | None
    summary: str = ""
    questions: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    unmet: tuple[str, ...] = ()
    awaits: WaitingFor | None = None

    @property
    def submodule_edits(self) -> tuple[str, ...]:
        edits = (entry for entry in self.left_out if entry.endswith(IN_SUBMODULE))
        return tuple(entry.removesuffix(IN_SUBMODULE) for entry in edits)
