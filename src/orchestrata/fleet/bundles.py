"""Git bundles of what another machine lacks. These calls block."""

from pathlib import Path
from typing import BinaryIO

from orchestrata.fleet.wire.messages import Bundle
from orchestrata.workspace.repository import Repository

# Unlike a parent's, a sibling's tree is not passed over unless it is named.
_SIBLINGS = 4
_SMALL_PACK_BYTES = 256 * 1024


def write(
    repository: Repository, wanted: Bundle, depth: int | None, folder: Path
) -> tuple[bytes, Path, list[str]]:
    """The bundle's header, its pack, and the commits whose parents are left out.

    `git bundle create` cannot stop at a depth, nor work from a shallow or a partial clone.
    """
    own_edge = repository.shallow()
    (folder / "pack").mkdir()
    (folder / "shallow").write_text("".join(f"{c}\n" for c in {*own_edge, *wanted.shallow}))
    # History is walked as the other side has it, which may end sooner than ours.
    git = repository.borrowed_by(folder).using(
        "pack.packSizeLimit=0", GIT_SHALLOW_FILE=str(folder / "shallow")
    )
    asked = [*wanted.commits, *(f"^{each}" for each in wanted.haves)]
    trees = [f"^{each}^{{tree}}" for each in wanted.haves[:_SIBLINGS]]
    walk = ("rev-list", "--ignore-missing", f"--max-count={depth or -1}", "--stdin")
    lines = git.text(*walk, "--parents", stdin=_lines(asked)).splitlines()
    parents = {line.split()[0]: line.split()[1:] for line in lines}
    outside = {c: [p for p in older if p not in parents] for c, older in parents.items()}
    is_cut = len(parents) == depth
    edge = [c for c, older in outside.items() if c in own_edge or (older and is_cut)]
    objects = git(*walk, "--objects", "--missing=allow-any", stdin=_lines(asked + trees))
    options = ("-q", "--window=0", "--delta-base-offset", "--missing=allow-any")
    name = git.text("pack-objects", *options, str(folder / "pack/pack"), stdin=objects)
    header = [
        "# v3 git bundle",
        f"@object-format={'sha1' if len(wanted.commits[0]) == 40 else 'sha256'}",
        *sorted({f"-{parent} " for older in outside.values() for parent in older}),
        *(f"{commit} refs/had/{commit}" for commit in wanted.commits),
        "",
    ]
    return _lines(header), folder / f"pack/pack-{name}.pack", edge


def read(repository: Repository, bundle: BinaryIO, *, trusted: bool) -> None:
    """Add its objects, and no ref. Unless `trusted`, each must pass git's strictest checks."""
    size = bundle.tell()
    bundle.seek(0)
    while bundle.readline(1024) not in (b"\n", b""):
        pass
    command: tuple[str, ...]
    if trusted:
        is_small = size < _SMALL_PACK_BYTES
        command = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin")
    elif repository.is_partial:
        # Its trees may name blobs that were never fetched, so links cannot be checked.
        command = ("index-pack", "--stdin", "--fsck-objects")
    else:
        command = ("unpack-objects", "-q", "--strict")
    repository.git(*command, stdin=bundle)


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
