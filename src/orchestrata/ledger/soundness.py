"""Telling a ledger that is damaged, or too new, without changing a byte of it."""

import contextlib
import sqlite3
from pathlib import Path

from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import one_line

# A larger one is read whole once a day, and as soon as any query meets damage.
_CHECKED_AT_START_BYTES = 4 * 2**20
_SMALLEST_PAGE = 512


class Damaged(UsageError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"The ledger {path} is damaged: {one_line(cause, 200)}.",
            "`orchestrata repair` sets it aside and saves all that can be read, and"
            " `orchestrata restore FILE` goes back to a backup.",
        )


class Gone(UsageError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The ledger {path} is gone.",
            "Put it back, or run `orchestrata restore FILE`. `orchestrata repair` goes back to the"
            " latest backup, and with none begins an empty ledger.",
        )


def read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    """Unlike any other connection, it never moves the write-ahead log into the file."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    return contextlib.closing(sqlite3.connect(address, uri=True, isolation_level=None))


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def is_absent(path: Path) -> bool:
    return not path.exists() and not (log_of(path).exists() and log_of(path).stat().st_size)


def is_unused(path: Path) -> bool:
    """Whether its folder has never had a ledger. Each of these appears only after one."""
    traces = ("audit.key", "events.floor", "backups/*.tar.gz")
    return is_absent(path) and not any(any(path.parent.glob(each)) for each in traces)


def format_of(path: Path, newest: int, *, thorough: bool = False) -> int:
    """A ledger only ever appears whole, so an empty file is one that has lost its contents."""
    if is_absent(path):
        raise Gone(path)
    # SQLite would take these for a new database, and delete its log.
    if not path.exists():
        raise Damaged(path, "only its write-ahead log is left")
    if (size := path.stat().st_size) < _SMALLEST_PAGE:
        raise Damaged(path, f"it has only {size} bytes" if size else "it is empty")
    suspect = _suspicion(path)
    try:
        with read_only(path) as database:
            version: int = database.execute("PRAGMA user_version").fetchone()[0]
            if version > newest:
                raise UsageError(
                    f"The ledger {path} was written by a newer Orchestrata.",
                    "Upgrade Orchestrata, or go back with `orchestrata restore FILE`.",
                )
            said = "ok" if version > 0 else "it has no format"
            if said == "ok" and (thorough or suspect.exists()):
                (said,) = database.execute("PRAGMA integrity_check(1)").fetchone()
            elif said == "ok" and size <= _CHECKED_AT_START_BYTES:
                (said,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        said = str(error)
    if said != "ok":
        raise suspected(path, said.rpartition("***")[2])
    suspect.unlink(missing_ok=True)
    return version


def is_damage(error: BaseException) -> bool:
    return _code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_of_the_disk(error: BaseException) -> bool:
    """Whether room, or the right to write, may cure it."""
    return _code_of(error) in (
        *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
        *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
    )


def is_locked(error: BaseException) -> bool:
    return _code_of(error) == sqlite3.SQLITE_BUSY


def suspected(path: Path, cause: object) -> Damaged:
    """The error for damage that was met. Every daemon then reads the whole file before using it."""
    with contextlib.suppress(OSError):
        _suspicion(path).touch()
    return Damaged(path, str(cause))


def _code_of(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _suspicion(path: Path) -> Path:
    return path.with_name("suspect")
