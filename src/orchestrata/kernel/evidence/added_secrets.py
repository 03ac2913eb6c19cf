"""The secrets that a change adds to a repository."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from orchestrata.config.globs import anywhere
from orchestrata.domain.batches import batches
from orchestrata.domain.work import SUBMODULE_MODE, Change
from orchestrata.kernel.evidence.tampering import is_test
from orchestrata.redaction.code import could_be_real, find_in_code
from orchestrata.redaction.redactor import Redactor
from orchestrata.redaction.remnants import occurrences
from orchestrata.redaction.values import is_distinctive
from orchestrata.workspace import lfs
from orchestrata.workspace.git import GitError
from orchestrata.workspace.repository import Repository

_SAMPLES = anywhere(
    "*.md *.mdx *.rst *.txt *.adoc doc docs example* *.example *.sample *.template fixtures"
    " conftest.py"
)
_BATCH_BYTES = 16 * 2**20
_WINDOW_BYTES, _OVERLAP_BYTES = 4 * 2**20, 16 * 2**10
_SNIFFED_BYTES = 8000
# Only this many are looked for in the base. Any others count as new.
_MAX_SOUGHT = 100


def added_secrets(
    repository: Repository, base: str, changes: Sequence[Change], redactor: Redactor
) -> dict[str, int]:
    """For each path that has a secret which the base has nowhere, the line of the first."""
    known = {*filter(is_distinctive, redactor.held), *filter(could_be_real, redactor.met)}
    old = {change.old_blob for change in changes}
    files = [
        change
        for change in changes
        if change.action != "deleted"
        and change.new_mode != SUBMODULE_MODE
        and change.new_blob not in old
    ]
    found = {
        change.path: secrets
        for change, file in _opened(repository, files)
        if (secrets := _secrets_in(file, change.path, known))
    }
    sought = [*dict.fromkeys(secret for secrets in found.values() for secret in secrets)]
    there = _already_in(repository, base, sought[:_MAX_SOUGHT]) if sought else set()
    return {
        path: min(lines)
        for path, secrets in found.items()
        if (lines := [line for secret, line in secrets.items() if secret not in there])
    }


def _opened(repository: Repository, files: list[Change]) -> Iterator[tuple[Change, BinaryIO]]:
    """Each file's content, read in batches of bounded size. An LFS pointer is followed."""
    sizes = repository.git.blob_sizes({change.new_blob for change in files}) if files else {}
    filled = (change for change in files if sizes.get(change.new_blob))
    for batch in batches(filled, lambda change: sizes[change.new_blob], _BATCH_BYTES):
        blobs = repository.git.blobs({change.new_blob for change in batch})
        for change in batch:
            text = blobs[change.new_blob]
            large = (
                (pointer := lfs.parse(text)) and repository.lfs and repository.lfs.file_of(pointer)
            )
            with large.open("rb") if large else io.BytesIO(text) as file:
                yield change, file


def _secrets_in(file: BinaryIO, path: str, known: set[bytes]) -> dict[bytes, int]:
    """Each secret with its line number. A private key is given as its longest line."""
    is_sample = is_test(path) or bool(_SAMPLES.fullmatch(path))
    found: dict[bytes, int] = {}
    line, text = 1, file.read(_WINDOW_BYTES)
    is_binary = b"\0" in text[:_SNIFFED_BYTES]
    while True:
        spans = [*occurrences(text, known)]
        spans += [] if is_binary else find_in_code(text, is_sample=is_sample)
        at, position = line, 0
        for start, end in sorted(spans):
            at, position = at + text.count(b"\n", position, start), start
            found.setdefault(max(text[start:end].splitlines(), key=len).strip(), at)
        if len(found) > _MAX_SOUGHT or not (more := file.read(_WINDOW_BYTES)):
            return found
        line += text.count(b"\n", 0, len(text) - _OVERLAP_BYTES)
        text = text[-_OVERLAP_BYTES:] + more


def _already_in(repository: Repository, base: str, secrets: list[bytes]) -> set[bytes]:
    """Those that the base has. They go to git on stdin, and a partial clone fetches nothing."""
    options = ("-h", "--only-matching", "--text", "--fixed-strings", "-f", "-")
    with repository.objects_only({"base": base}) as git, contextlib.suppress(GitError):
        return {*git("grep", *options, "base", stdin=b"\n".join(secrets), ok=(0, 1)).split(b"\n")}
    return set()
