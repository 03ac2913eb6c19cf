"""A git directory of ours, which keeps a project's work once its checkout has been deleted."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from orchestrata.config.private_files import write_private
from orchestrata.workspace import refs
from orchestrata.workspace.git import write_git_folder
from orchestrata.workspace.repository import Repository

_PARENT = re.compile(rb"^parent (\w+\n)", re.MULTILINE)


class Archive:
    """`commit` is any of the project's: a git directory holds objects of one format only."""

    def __init__(self, archives: Path, project_root: str, commit: str) -> None:
        digest = hashlib.sha256(ascii((project_root, len(commit))).encode()).hexdigest()
        self.folder = archives / f"{digest[:16]}.git"
        self._commit = commit

    def holding(self, task_id: str, env: Mapping[str, str]) -> Repository | None:
        store = Repository.without_checkout(self.folder, env)
        return store if store and refs.named(store, f"refs/orchestrata/{task_id}") else None

    def take(self, source: Repository, commits: Mapping[str, str]) -> None:
        """Keep each commit under its ref, with as much of its history as the source has."""
        if not (self.folder / "config").exists():
            write_git_folder(self.folder, self._commit, {"config": "[core]\nbare = true\n"})
        store = Repository.without_checkout(self.folder, source.git.env)
        assert store is not None
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
        wanted = source.git("rev-list", *options, stdin="\n".join(commits.values()).encode())
        if lacking := _lacking(store, wanted):
            (packs := self.folder / "objects/pack").mkdir(exist_ok=True)
            source.borrowed_by(self.folder / "objects")(
                "pack-objects", "-q", "--delta-base-offset", f"{packs}/pack", stdin=lacking
            )
        _mark_edges(store, source)
        if source.lfs and (source.lfs.store / "objects").is_dir():
            ours = self.folder / "lfs/objects"
            shutil.copytree(source.lfs.store / "objects", ours, dirs_exist_ok=True)
        refs.point(store, commits)


def _lacking(store: Repository, names: bytes) -> bytes:
    lines = store.git("cat-file", "--batch-check=%(objectname)", stdin=names).splitlines()
    return b"".join(line.split()[0] + b"\n" for line in lines if line.endswith(b" missing"))


def _mark_edges(store: Repository, source: Repository) -> None:
    """A commit stops being an edge once another clone has brought its parents."""
    file = store.common_folder / "shallow"
    known = "".join(f"{commit}\n" for commit in sorted({*store.shallow(), *source.shallow()}))
    absent = _lacking(store, known.encode()).decode().split()
    texts = store.git.blobs([commit for commit in known.split() if commit not in absent])
    parents = {c: _PARENT.findall(text.partition(b"\n\n")[0]) for c, text in texts.items()}
    lost = set(_lacking(store, b"".join(chain(*parents.values()))).splitlines(keepends=True))
    edges = [f"{commit}\n" for commit, older in parents.items() if lost.intersection(older)]
    if edges:
        write_private(file, os.fsencode("".join(edges)))
    else:
        file.unlink(missing_ok=True)
