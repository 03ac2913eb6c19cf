"""Git LFS, through one fixed filter and the user's local store. Nothing is ever downloaded."""

import hashlib
import mmap
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.config.system import GIT_LFS, install_commands
from orchestrata.domain.errors import UsageError
from orchestrata.workspace.git import Git, nul_joined

_POINTER_BYTES = 1024
# As lenient as git-lfs is, so that nothing that it would expand passes for plain text.
_POINTER = re.compile(rb"\s*version \S+\s+oid sha256:([0-9a-f]{64})\s+size \+?(\d+)\s*")


class Pointer(Struct, frozen=True):
    text: bytes
    oid: str
    size: int

    @property
    def place(self) -> str:
        return f"objects/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


def parse(text: bytes) -> Pointer | None:
    found = _POINTER.fullmatch(text) if len(text) < _POINTER_BYTES else None
    return Pointer(text, found[1].decode(), int(found[2])) if found else None


def pointers(git: Git, blobs: Iterable[str]) -> dict[str, Pointer]:
    """Those of the blobs that are pointers."""
    small = [blob for blob, size in git.blob_sizes(set(blobs)).items() if size < _POINTER_BYTES]
    return {blob: pointer for blob, text in git.blobs(small).items() if (pointer := parse(text))}


def tracked(git: Git) -> dict[str, str]:
    """The paths of the index whose attributes name LFS, with their blobs."""
    listing = git.fields("ls-files", "-z", "--stage", "--", ":(attr:filter=lfs)")
    entries = (entry.partition("\t") for entry in listing if entry.startswith("100"))
    return {path: description.split()[1] for description, _, path in entries}


def filtered(git: Git, blobs: dict[str, str]) -> dict[str, str]:
    """Those of the paths for which the index's own attributes name LFS."""
    answer = git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=nul_joined([*blobs]))
    fields = os.fsdecode(answer).split("\0")[:-1]
    return {p: blobs[p] for p, name in zip(fields[::3], fields[2::3], strict=True) if name == "lfs"}


def not_installed() -> UsageError:
    return UsageError(
        "This repository uses Git LFS, but `git-lfs` is not on PATH.",
        f"Run `{' '.join(install_commands([GIT_LFS])[-1])}`.",
    )


class Lfs(Struct, frozen=True):
    """What a user who has turned LFS on has of it. `program` is None if it is not on `PATH`."""

    program: str | None
    store: Path

    def filter(self, *options: str) -> dict[str, str]:
        if self.program is None:
            return {}
        command = shlex.join([self.program, "filter-process", *options])
        return {"process": command, "required": "true"}

    def filtering(self, git: Git, *options: str) -> Git:
        return git.using(*(f"filter.lfs.{k}={v}" for k, v in self.filter(*options).items()))

    def file_of(self, pointer: Pointer) -> Path | None:
        file = self.store / pointer.place
        return file if file.is_file() and file.stat().st_size == pointer.size else None

    def holds(self, pointer: Pointer, texts: Iterable[str]) -> bool:
        if not (pointer.size and (file := self.file_of(pointer))):
            return False
        with file.open("rb") as source, mmap.mmap(source.fileno(), 0, prot=mmap.PROT_READ) as data:
            return any(data.find(text.encode()) >= 0 for text in texts)

    def expand(self, git: Git, blobs: Mapping[str, str]) -> list[Pointer]:
        """Turn these checked-out pointers into their contents. Returns those that the store has.

        git-lfs sees no other: it would ask for it from whatever server `.lfsconfig` names.
        """
        if not blobs:
            return []
        if self.program is None:
            raise not_installed()
        held = {b: p for b, p in pointers(git, blobs.values()).items() if self.file_of(p)}
        paths = [
            path
            for path, blob in blobs.items()
            if blob in held and _size(git.cwd / path) == len(held[blob].text)
        ]
        if paths:
            for path in paths:
                (git.cwd / path).unlink()
            settings = (f"lfs.storage={self.store}", "lfs.fetchinclude=", "lfs.fetchexclude=")
            smudging = self.filtering(git).using(*settings)
            smudging("checkout-index", "-u", "-z", "--stdin", stdin=nul_joined(paths))
        return list(held.values())

    def lend(self, wanted: Iterable[Pointer], store: Path) -> None:
        """Put these objects in a store that a sandbox will see, read-only."""
        for place in {pointer.place for pointer in wanted}:
            if not (copy := store / place).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                try:
                    os.link(self.store / place, copy)
                except OSError:
                    shutil.copyfile(self.store / place, copy)

    def take_in(self, store: Path) -> None:
        """Copy new objects from another store, each under the digest that we find it to have."""
        for file in (store.parent.resolve() / store.name).glob("objects/*/*/*"):
            if file.resolve() != file or not file.is_file():
                continue
            with file.open("rb") as source:
                pointer = Pointer(b"", hashlib.file_digest(source, "sha256").hexdigest(), 0)
            if not (target := self.store / pointer.place).exists():
                self._keep(file, target)

    def _keep(self, file: Path, target: Path) -> None:
        for folder in (target.parent, self.store / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.store / "tmp") as folder_name:
            with open(shutil.copyfile(file, Path(folder_name, "draft")), "rb") as draft:
                os.fsync(draft.fileno())
            os.rename(draft.name, target)


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.is_file() and not file.is_symlink() else None
