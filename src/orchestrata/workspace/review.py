"""What a commit holds, for a person to read or the gate to search. LFS hides none of it."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from orchestrata.config.units import format_size
from orchestrata.domain.errors import OrchestrataError
from orchestrata.workspace import lfs
from orchestrata.workspace.git import Git, nul_joined, quoted
from orchestrata.workspace.repository import Repository, scratch_index

# The daemon holds a diff several times over while it answers.
MAX_DIFF_BYTES = 128 * 2**20
_SHOWN_BYTES = 2**20
# A change that edits attributes may have sent code to LFS: it is shown up to git's own limit.
_SHOWN_BYTES_IF_REROUTED = 100 * 2**20
# Git takes a file for binary if it finds a NUL this early.
_SNIFFED_BYTES = 8000
_NOT_FETCHED = b"(This partial clone has not fetched the file.)\n"


def diff(repository: Repository, commit: str) -> str:
    """Against its first parent. An LFS file shows its pointer and, if it is text, its lines."""
    with repository.objects_only({"shown": commit}) as plain, tempfile.TemporaryDirectory() as new:
        theirs = quoted(repository.common_folder / "objects")
        git = plain.using(GIT_OBJECT_DIRECTORY=new, GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        is_indirect = repository.lfs or repository.is_partial
        sides = _expanded(repository, git, commit) if is_indirect else ("shown^", "shown")
        patch = Path(new, "patch")
        git("diff-tree", "-r", "-p", "-M", f"--output={patch}", *sides)
        if (size := patch.stat().st_size) > MAX_DIFF_BYTES:
            raise OrchestrataError(
                f"The diff is {format_size(size)}, and the limit is {format_size(MAX_DIFF_BYTES)}.",
                f"Read it with `git show {commit[:12]}`; `orchestrata task show` has the verdict.",
            )
        return patch.read_bytes().decode(errors="replace")


def holding(repository: Repository, commit: str, texts: Collection[str]) -> set[str]:
    """The commit's files that hold any of these texts, which stay off the command line."""
    with repository.objects_only({"searched": commit}) as git:
        options = ("-z", "--name-only", "--text", "--fixed-strings", "-f", "-")
        found = git("grep", *options, "searched", stdin="\n".join(texts).encode(), ok=(0, 1))
    paths = {name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]}
    if repository.lfs and repository.git("rev-parse", f"{commit}^@"):
        changes = repository.changes(f"{commit}^", commit)
        pointers = lfs.pointers(repository.git, (change.new_blob for change in changes))
        blobs = {blob for blob, each in pointers.items() if repository.lfs.holds(each, texts)}
        paths |= {change.path for change in changes if change.new_blob in blobs}
    return paths


def _expanded(repository: Repository, git: Git, commit: str) -> tuple[str, str]:
    changes = repository.changes(f"{commit}^", commit)
    rerouted = any(change.path.endswith(".gitattributes") for change in changes)
    limit = _SHOWN_BYTES_IF_REROUTED if rerouted else _SHOWN_BYTES
    old = [(change.old_mode, change.old_blob, change.path) for change in changes]
    new = [(change.new_mode, change.new_blob, change.path) for change in changes]
    texts = {
        blob: pointer.text + text
        for blob, pointer in lfs.pointers(git, (blob for _, blob, _ in old + new)).items()
        if pointer.size <= limit and (text := _text_of(repository, pointer))
    }
    replaced = {change.old_blob for change in changes if change.old_mode.startswith(("10", "12"))}
    texts |= dict.fromkeys(replaced - git.blob_sizes(replaced).keys(), _NOT_FETCHED)
    shown = {b: git.text("hash-object", "-w", "--stdin", stdin=text) for b, text in texts.items()}

    def tree(name: str, files: list[tuple[str, str, str]]) -> str:
        entries = [f"{mode} {shown[blob]}\t{path}" for mode, blob, path in files if blob in shown]
        if not entries:
            return name
        with scratch_index(git) as (indexed, _):
            indexed("read-tree", name)
            indexed("update-index", "-z", "--index-info", stdin=nul_joined(entries))
            return indexed.text("write-tree", "--missing-ok")

    return tree("shown^", old), tree("shown", new)


def _text_of(repository: Repository, pointer: lfs.Pointer) -> bytes:
    if not (file := repository.lfs and repository.lfs.file_of(pointer)):
        return b""
    with file.open("rb") as source:
        start = source.read(_SNIFFED_BYTES)
        return b"" if b"\0" in start else start + source.read()
