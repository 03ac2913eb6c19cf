"""Choosing and reading the files to outline, and the prompt's paragraph about them."""

import asyncio
import heapq
import logging
import subprocess
from collections.abc import Sequence

import msgspec

from orchestrata.config.globs import matcher
from orchestrata.config.own_programs import answer_of
from orchestrata.kernel.outline.languages import SUFFIXES
from orchestrata.workspace.git import Git
from orchestrata.workspace.repository import Repository

BUDGET_CHARS = 12_000
MAX_FILES = 100
MAX_FILE_BYTES = 256 * 1024
MAX_TOTAL_BYTES = 1024 * 1024

_PROGRAM = "orchestrata.kernel.outline"
_OUTLINE_SECONDS = 10
_EVERYTHING = frozenset({"*", "**", "**/*"})
_HEADING = "The symbols and signatures in the files that you may change, as this task began:"

log = logging.getLogger(__name__)


async def context_for(repository: Repository, commit: str, allow: Sequence[str]) -> str:
    """Empty unless the allowlist names a part of the repository that has symbols."""
    if not allow or _EVERYTHING.intersection(allow):
        return ""
    text = await asyncio.to_thread(_outlined, repository.git, commit, allow)
    return f"{_HEADING}\n{text}" if text else ""


def _outlined(git: Git, commit: str, allow: Sequence[str]) -> str:
    blobs = _matching(git, commit, allow)
    nearest = heapq.nsmallest(MAX_FILES, blobs, key=lambda path: (path.count("/"), path))
    chosen = _within_size(git, {path: blobs[path] for path in nearest}) if blobs else {}
    if not chosen:
        return ""
    request = msgspec.msgpack.encode([_read(git, chosen), BUDGET_CHARS, len(blobs) - len(chosen)])
    try:
        return answer_of(_PROGRAM, request, _OUTLINE_SECONDS).decode()
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("The prompt goes without an outline: %s", error)
        return ""


def _matching(git: Git, commit: str, allow: Sequence[str]) -> dict[str, str]:
    """Regular files only, and none whose name could pass for more than one line of the prompt."""
    allowed = matcher(allow).fullmatch
    entries = (entry.partition("\t") for entry in git.fields("ls-tree", "-r", "-z", commit))
    return {
        path: about.rpartition(" ")[2]
        for about, _, path in entries
        if about.startswith("100") and path.endswith(SUFFIXES)
        if path.isprintable() and allowed(path)
    }


def _within_size(git: Git, blobs: dict[str, str]) -> dict[str, str]:
    sizes = git.blob_sizes(blobs.values())
    chosen, room = {}, MAX_TOTAL_BYTES
    for path, blob in blobs.items():
        if blob in sizes and sizes[blob] <= min(room, MAX_FILE_BYTES):
            chosen[path] = blob
            room -= sizes[blob]
    return chosen


def _read(git: Git, blobs: dict[str, str]) -> list[tuple[str, bytes]]:
    texts = git.blobs(blobs.values())
    return [(path, texts[blob]) for path, blob in blobs.items()]
