"""A backup is a gzipped tar file: a manifest, one moment of the ledger, and files beside it."""

import contextlib
import gzip
import io
import os
import shutil
import sqlite3
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from orchestrata.config.units import format_size
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.ledger.soundness import is_damage, read_only, suspected

LEDGER, AUDIT_KEY, AUDIT_HEAD = "ledger.sqlite", "audit.key", "audit.head"
# The names of those that are made without being asked for, and of any that is not finished.
DAILY, MIGRATING, DRAFT = "daily-", "before-format-", ".draft-"
SUFFIX = ".tar.gz"
# By its name in the backup, a file or its contents.
Members = Mapping[str, Path | bytes]

_MANIFEST = "manifest.json"


class Manifest(Struct, frozen=True):
    """`made` is in seconds since 1970."""

    format: int
    made: float
    tasks: int


def folder_of(ledger: Path) -> Path:
    return ledger.with_name("backups")


def automatic(ledger: Path, *kinds: str) -> list[Path]:
    """The newest first. One from the future was made under a wrong clock, and so comes last."""
    found = (file for kind in kinds for file in folder_of(ledger).glob(f"{kind}[0-9]*{SUFFIX}"))
    made = {file: file.stat().st_mtime for file in found}
    moment = time.time()
    return sorted(made, key=lambda file: (made[file] > moment, -made[file]))


def dated(ledger: Path, kind: str) -> Path:
    return folder_of(ledger) / f"{kind}{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}{SUFFIX}"


@contextlib.contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=DRAFT) as scratch:
        yield Path(scratch)


def write(ledger: Path, target: Path, more: Callable[[Path], Members] = lambda _: {}) -> Manifest:
    """It appears whole or not at all. `more` is given the copy of the ledger, in a spare folder."""
    with scratch_in(target.parent) as scratch:
        _require_room(scratch, 2 * ledger.stat().st_size)
        # Read first, as the chain's head may be behind its entries but never ahead of them.
        audit = [ledger.with_name(name) for name in (AUDIT_KEY, AUDIT_HEAD)]
        members: dict[str, Path | bytes] = {e.name: e.read_bytes() for e in audit if e.exists()}
        manifest = _copy(ledger, copy := scratch / LEDGER)
        members = {_MANIFEST: msgspec.json.encode(manifest), LEDGER: copy, **members, **more(copy)}
        with open(draft := scratch / "backup", "wb") as file:
            draft.chmod(0o600)
            _pack(file, members)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    return manifest


def unpack(backup: Path, folder: Path) -> Manifest:
    """Only plain files come out, and only into the folder."""
    try:
        with gzip.open(backup) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                if not member.isfile() or name.is_absolute() or ".." in name.parts:
                    raise tarfile.ReadError(f"it holds {member.name!r}")
                (folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                (folder / name).touch(mode=0o600)
                with open(folder / name, "wb") as file:
                    shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), file)
            # The checksum is at the very end.
            stream.read()
        if not all((folder / name).exists() for name in (_MANIFEST, LEDGER)):
            raise tarfile.ReadError("it has no ledger")
        return msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Manifest)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError) as error:
        raise UsageError(
            f"{backup} is not a whole backup: {error}.", "Nothing was changed. Try another."
        ) from error


def _require_room(folder: Path, needed: int) -> None:
    if shutil.disk_usage(folder).free < needed:
        raise OrchestrataError(
            f"A backup needs {format_size(needed)} free in {folder.parent}.", "Make room there."
        )


def _copy(ledger: Path, copy: Path) -> Manifest:
    """The copy is checked, so that a damaged one never takes a sound one's place."""
    with read_only(ledger) as source, contextlib.closing(sqlite3.connect(copy)) as database:
        try:
            source.backup(database)
            database.execute("PRAGMA journal_mode = DELETE")
            (said,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise OrchestrataError(f"The ledger could not be copied: {error}.") from error
            said = str(error)
        if said != "ok":
            raise suspected(ledger, said.rpartition("***")[2])
        (version,) = database.execute("PRAGMA user_version").fetchone()
        (tasks,) = database.execute("SELECT count(*) FROM tasks").fetchone()
    return Manifest(version, time.time(), tasks)


def _pack(file: io.BufferedWriter, members: Members) -> None:
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
        for name, source in members.items():
            with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as contents:
                member = tarfile.TarInfo(name)
                member.size, member.mode = contents.seek(0, os.SEEK_END), 0o600
                member.mtime = int(time.time())
                contents.seek(0)
                archive.addfile(member, contents)
