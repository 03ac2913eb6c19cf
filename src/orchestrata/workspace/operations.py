"""What the user is in the middle of, by the files that git keeps meanwhile."""

import os
from pathlib import Path

# The first that exists decides: a rebase picks commits too.
_MARKS = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisect",
}
_BRANCHES = "refs/heads/"


def in_progress(git_folder: Path) -> str | None:
    """The name of git's command."""
    return next((name for mark, name in _MARKS.items() if (git_folder / mark).exists()), None)


def branch_left(git_folder: Path, commit: str) -> str | None:
    """The branch that a detached HEAD returns to, once a rebase or a bisection is over."""
    for folder in ("rebase-merge", "rebase-apply"):
        if (name := _line(git_folder / folder / "head-name")).startswith(_BRANCHES):
            return name.removeprefix(_BRANCHES)
    name = _line(git_folder / "BISECT_START")
    is_a_commit = len(name) == len(commit) and not name.strip("0123456789abcdef")
    return name if name and not is_a_commit else None


def _line(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.is_file() else ""
