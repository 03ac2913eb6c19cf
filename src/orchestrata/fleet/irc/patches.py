"""A change as lines of the channel: a diff, in gzip, in base64. The checksum finds a lost line."""

import base64
import gzip
import io
import re
import zlib
from collections.abc import Sequence

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import one_line
from orchestrata.domain.work import SUBMODULE_MODE
from orchestrata.redaction.code import find_in_code
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.git import GitError
from orchestrata.workspace.repository import Repository, scratch_index

# How gzip's header reads in base64.
BEGINNING = "H4sI"
PIECE_CHARS = 280
MAX_CHARS = 84_000

_MAX_BYTES = 2**20
_MAX_FILES = 500
_TOO_LARGE = "The patch is too large for IRC.", "Give such work to a `fleet` agent."
# A diff that is made for reading leaves these out, or stands in for them.
_INEXACT = re.compile(r"^Binary files |^.version https://git-lfs|^.\(This partial|\ufffd", re.M)


def packed(diff: str, redactor: Redactor) -> list[str]:
    if _INEXACT.search(diff):
        raise OrchestrataError("The change is not all UTF-8 text, so IRC cannot carry it.")
    if (
        any(find_in_code(data := diff.encode(), is_sample=False))
        or redactor.without_held(diff) != diff
    ):
        raise OrchestrataError("The change shows what looks like a secret, so it is kept off IRC.")
    text = base64.b64encode(gzip.compress(data)).decode()
    if len(text) > MAX_CHARS or len(data) > _MAX_BYTES:
        raise OrchestrataError(*_TOO_LARGE)
    return [text[start : start + PIECE_CHARS] for start in range(0, len(text), PIECE_CHARS)]


def applied(repository: Repository, base: str, pieces: Sequence[str]) -> str:
    """The base's tree with the patch. No file is written, and no setting or attribute is read."""
    patch = _unpacked("".join(pieces))
    with repository.objects_only({"base": base}) as plain, scratch_index(plain) as (git, _):
        git = git.using("core.fsync=committed", "core.protectHFS=true", "core.protectNTFS=true")
        git("read-tree", base)
        try:
            git("apply", "--cached", "--whitespace=nowarn", stdin=patch)
            tree = git.text("write-tree", "--missing-ok")
        except GitError as error:
            problem = one_line(error.stderr, 300)
            raise OrchestrataError(f"The patch does not apply to {base[:12]}: {problem}") from error
    if any(change.new_mode == SUBMODULE_MODE for change in repository.changes(base, tree)):
        raise OrchestrataError("The patch moves a submodule to a commit that we cannot judge.")
    return tree


def _unpacked(text: str) -> bytes:
    if len(text) > MAX_CHARS:
        raise OrchestrataError(*_TOO_LARGE)
    try:
        with gzip.open(io.BytesIO(base64.b64decode(text, validate=True))) as file:
            patch = file.read(_MAX_BYTES + 1)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise OrchestrataError(
            "The patch is damaged, or a line of it was lost.",
            f"It should be the output of `git diff | gzip | base64 -w {PIECE_CHARS}`.",
        ) from error
    if len(patch) > _MAX_BYTES or patch.count(b"\ndiff --git ") >= _MAX_FILES:
        raise OrchestrataError(*_TOO_LARGE)
    # A few bytes of one can stand for gigabytes.
    if b"\nGIT binary patch" in patch:
        raise OrchestrataError("The patch has a binary file, which IRC does not carry.")
    return patch
