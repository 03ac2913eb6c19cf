"""The objects that a clone may see: what its base reaches, and nothing else of the user's."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import threading
from pathlib import Path

from orchestrata.workspace.git import Git
from orchestrata.workspace.layout import Part
from orchestrata.workspace.repository import Repository

DEPTH = 200
_KEPT_PACKS, _KEPT_SUBMODULE_PACKS = 8, 200
cache_lock = threading.Lock()


def supply(part: Part, cache: Path, objects: Path, *, lasting: bool) -> str:
    """Add a part's objects to a clone's object folder. Returns the text of its `shallow` file.

    Only what a `lasting` clone gets is flushed to disk: a check's is of no use after a crash.
    """
    repository, packs = part.repository, objects / "pack"
    packs.mkdir(parents=True, exist_ok=True)
    kept = _KEPT_SUBMODULE_PACKS if part.path else _KEPT_PACKS
    entry = (cache / ".submodules" if part.path else cache) / _name(repository, part.base)
    while (shallow := _link(entry, packs)) is None:
        _build(repository, part.base, entry, kept)
    if part.start != part.base:
        git = repository.borrowed_by(objects).using(*(() if lasting else ("core.fsync=none",)))
        _pack(git, objects, f"{part.start}\n^{part.base}\n".encode(), "--revs")
    with (packs / "shallow").open("a") as of_all_parts:
        of_all_parts.write(shallow)
    return shallow


def _name(repository: Repository, base: str) -> str:
    """What a shallow or a partial clone has of a commit can grow, and differs between clones."""
    fetched = sorted(repository.common_folder.glob("objects/pack/*.promisor"))
    extent = (repository.common_folder, repository.shallow(), fetched)
    return f"{base}-{hashlib.sha256(ascii(extent).encode()).hexdigest()[:16]}"


def _link(entry: Path, packs: Path) -> str | None:
    """Hard links let the cache drop a pack that a clone still uses."""
    with cache_lock:
        if not entry.is_dir():
            return None
        os.utime(entry)
        for file in entry.glob("pack-*"):
            # Two submodules may be one repository.
            with contextlib.suppress(FileExistsError):
                os.link(file, packs / file.name)
        return (entry / "shallow").read_text()


def _build(repository: Repository, base: str, entry: Path, kept: int) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent, prefix=".") as folder:
        objects = Path(folder)
        edge = _oldest_commits(repository, base)
        (objects / "pack").mkdir()
        # A partial clone may lack old trees, which `pack-objects` itself cannot pass over.
        options = ("--objects", "--missing=allow-any", f"--max-count={DEPTH}")
        _pack(repository.borrowed_by(objects), objects, repository.git("rev-list", *options, base))
        (objects / "pack/shallow").write_text("".join(f"{commit}\n" for commit in edge))
        with cache_lock:
            others = sorted(
                entry.parent.glob("[0-9a-f]" * 40 + "*"), key=os.path.getmtime, reverse=True
            )
            if entry not in others:
                (objects / "pack").rename(entry)
                for old in others[kept - 1 :]:
                    shutil.rmtree(old)


def _oldest_commits(repository: Repository, base: str) -> list[str]:
    listing = repository.git.text("rev-list", "--parents", f"--max-count={DEPTH}", base)
    parents = {line.split()[0]: line.split()[1:] for line in listing.splitlines()}
    already = set(repository.shallow())
    return [c for c, older in parents.items() if c in already or not parents.keys() >= set(older)]


def _pack(git: Git, objects: Path, listing: bytes, *how: str) -> None:
    options = ("-q", "--window=0", "--delta-base-offset", "--missing=allow-any", *how)
    git("pack-objects", *options, str(objects / "pack/pack"), stdin=listing)
