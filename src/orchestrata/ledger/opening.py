"""Opening the ledger: making a new one, or checking, backing up and migrating an old one."""

import contextlib
import sqlite3
from pathlib import Path

from orchestrata.domain.errors import UsageError
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.soundness import format_of, is_locked, is_of_the_disk, is_unused

_LOG_BYTES = 16 * 2**20


def open_migrated(path: Path) -> sqlite3.Connection:
    """The writer's connection, on a ledger of the current format."""
    try:
        if is_unused(path):
            _create(path)
        version = format_of(path, max(MIGRATIONS))
        with contextlib.ExitStack() as unfinished:
            database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            unfinished.callback(database.close)
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                f" PRAGMA journal_size_limit = {_LOG_BYTES};"
            )
            for number in range(version + 1, max(MIGRATIONS) + 1):
                _back_up(path, number)
                _migrate(database, MIGRATIONS[number], number)
            unfinished.pop_all()
    except (sqlite3.DatabaseError, OSError) as error:
        raise UsageError(f"The ledger {path} cannot be opened: {error}.", _cure(error)) from error
    return database


def _cure(error: Exception) -> str:
    if isinstance(error, OSError) or is_of_the_disk(error):
        return "Make room in its folder, and let yourself write there."
    if is_locked(error):
        return "Close the other program that has it open, and try again."
    return (
        "Nothing in it is lost. Undo any change that you made to its tables, or go back with"
        " `orchestrata restore FILE`."
    )


def _create(path: Path) -> None:
    """It takes its name only once it is whole."""
    draft = path.with_name(f"{path.name}.draft")
    for leftover in path.parent.glob(f"{draft.name}*"):
        leftover.unlink()
    draft.touch(mode=0o600)
    with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as database:
        database.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF;")
        _migrate(database, "".join(MIGRATIONS.values()), max(MIGRATIONS))
        database.execute("PRAGMA journal_mode = WAL")
    draft.replace(path)


def _back_up(path: Path, number: int) -> None:
    from orchestrata.ledger import backups

    backups.write(path, backups.folder_of(path) / f"{backups.MIGRATING}{number}{backups.SUFFIX}")


def _migrate(database: sqlite3.Connection, script: str, number: int) -> None:
    database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
