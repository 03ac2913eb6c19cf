"""The objects that a clone may see: what its base reaches, and nothing else of the user's."""

import os
import shutil
import tempfile
import threading
from pathlib import Path

from orchestrata.workspace.git import quoted
from orchestrata.workspace.repository import Repository

DEPTH = 200
_KEPT_PACKS = 8
_cache_lock = threading.Lock()


def supply(repository: Repository, cache: Path, base: str, start: str, objects: Path) -> str:
    """Fill an object folder for a clone at `start`. Returns the text of its `shallow` file."""
    packs = objects / "pack"
    packs.mkdir(parents=True)
    entry = cache / base
    while not _link(entry, packs):
        _build(repository, base, entry)
    if start != base:
        _pack(repository, objects, [start, f"^{base}"])
    return (packs / "shallow").read_text()


def _link(entry: Path, packs: Path) -> bool:
    """Hard links let the cache drop a pack that a clone still uses."""
    with _cache_lock:
        if not entry.is_dir():
            return False
        os.utime(entry)
        for name in os.listdir(entry):
            os.link(entry / name, packs / name)
        return True


def _build(repository: Repository, base: str, entry: Path) -> None:
    entry.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent, prefix=".") as folder:
        objects = Path(folder)
        edge = _oldest_commits(repository, base)
        (objects / "pack").mkdir()
        _pack(repository, objects, [*(f"--shallow {commit}" for commit in edge), base])
        (objects / "pack/shallow").write_text("".join(f"{commit}\n" for commit in edge))
        with _cache_lock:
            others = sorted(entry.parent.glob("[!.]*"), key=os.path.getmtime, reverse=True)
            if entry not in others:
                (objects / "pack").rename(entry)
                for old in others[_KEPT_PACKS - 1 :]:
                    shutil.rmtree(old)


def _oldest_commits(repository: Repository, base: str) -> list[str]:
    listing = repository.git.text("rev-list", "--parents", f"--max-count={DEPTH}", base)
    parents = {line.split()[0]: line.split()[1:] for line in listing.splitlines()}
    shallow = repository.common_folder / "shallow"
    already = set(shallow.read_text().split()) if shallow.exists() else set()
    return [c for c, older in parents.items() if c in already or not parents.keys() >= set(older)]


def _pack(repository: Repository, objects: Path, revisions: list[str]) -> None:
    git = repository.git.using(
        "pack.useBitmaps=false",
        GIT_OBJECT_DIRECTORY=str(objects),
        GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(repository.common_folder / "objects"),
    )
    # A partial clone lacks old blobs, and must not fetch them one by one.
    options = ("-q", "--revs", "--window=0", "--delta-base-offset", "--missing=allow-any")
    listing = "".join(f"{revision}\n" for revision in revisions)
    git("pack-objects", *options, str(objects / "pack/pack"), stdin=listing.encode())
