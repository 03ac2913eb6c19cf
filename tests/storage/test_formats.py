import contextlib
import shutil
import sqlite3

import msgspec
import pytest

from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import decode_event
from orchestrata.domain.issues import Claim
from orchestrata.domain.records import STATUSES, Approval, Run, Session, Task, Trust
from orchestrata.export.graph.paths import Viewpoint
from orchestrata.export.graph.why import history
from orchestrata.ledger import backups
from orchestrata.ledger.memory import Reader
from orchestrata.ledger.migrations import MIGRATIONS
from orchestrata.ledger.opening import open_migrated
from support.formats import PROJECT, install, opened, rows

NEWEST = max(MIGRATIONS)
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"
RECORDS = {
    "tasks": Task,
    "runs": Run,
    "approvals": Approval,
    "sessions": Session,
    "claims": Claim,
    "trust": Trust,
}


def contents(path):
    tables = (*RECORDS, "events", "audit", "usage", "memory")
    return {table: rows(path, f"SELECT * FROM {table} ORDER BY rowid") for table in tables}


def kept(stored, decoded):
    """Whether decoding lost nothing, as it would of a field that has been renamed."""
    if not stored or not decoded:
        return not stored
    if isinstance(stored, dict):
        return all(kept(stored[name], decoded.get(name)) for name in stored)
    if isinstance(stored, list):
        return len(stored) == len(decoded) and all(map(kept, stored, decoded))
    return stored == decoded


@pytest.mark.parametrize("version", MIGRATIONS)
async def test_a_ledger_of_each_format_opens_whole(tmp_path, version):
    path = install(version, tmp_path)
    with contextlib.closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript("".join(MIGRATIONS[number] for number in range(1, version + 1)))
        assert rows(path, SCHEMA) == fresh.execute(SCHEMA).fetchall(), (
            "A released migration never changes. For an unreleased one, run scripts/ledger-fixture."
        )
    before = contents(path)
    assert all(before.values())

    async with opened(path) as ledger:
        assert contents(path) == before
        for table, kind in RECORDS.items():
            for *_, record in before[table]:
                decoded = msgspec.to_builtins(msgspec.json.decode(record, type=kind))
                assert kept(msgspec.json.decode(record), decoded), record
        for *_, record in before["events"]:
            assert kept(msgspec.json.decode(record), msgspec.to_builtins(decode_event(record)))
        assert {task.status for task in ledger.tasks()} >= {*STATUSES[2:]} - {"needs_work"}
        verification = await ledger.audit.verify()
        assert (verification.intact, verification.entries) == (True, len(before["audit"]))
        assert "bird" in [entry.key for entry in ledger.memory.search(Reader(PROJECT), "heron", 50)]
        (change,) = history(path, Viewpoint(PROJECT, PROJECT, str), "é x.txt", 5).changes
        assert (change.landed, change.verdict) == (True, "passed")

    made = backups.automatic(path, backups.MIGRATING)
    assert len(made) == NEWEST - version
    for backup in made:
        assert backups.unpack(backup, tmp_path / "old").format < NEWEST
        assert contents(tmp_path / "old/ledger.sqlite") == before


def test_a_migration_that_fails_or_has_no_backup_changes_nothing(tmp_path, monkeypatch):
    path = install(NEWEST, tmp_path)
    before = contents(path)
    monkeypatch.setitem(MIGRATIONS, NEWEST + 1, "DELETE FROM tasks;")
    (tmp_path / "backups").touch()
    with pytest.raises(UsageError, match=r"cannot be opened.* Make room"):
        open_migrated(path)
    (tmp_path / "backups").unlink()
    monkeypatch.setitem(MIGRATIONS, NEWEST + 1, "DELETE FROM tasks; SELECT * FROM nowhere;")
    with pytest.raises(UsageError, match=r"nowhere.* Undo any change"):
        open_migrated(path)
    assert (contents(path), rows(path, "PRAGMA user_version")) == (before, [(NEWEST,)])


def test_a_migration_that_meets_a_lock_names_that_cure(tmp_path, monkeypatch):
    path = install(NEWEST, tmp_path)
    monkeypatch.setitem(MIGRATIONS, NEWEST + 1, "PRAGMA busy_timeout = 0; DELETE FROM tasks;")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(UsageError, match=r"locked.* Close the other program"):
            open_migrated(path)


def test_a_newer_ledger_is_refused_untouched_even_after_a_crash(tmp_path):
    with contextlib.closing(sqlite3.connect(install(NEWEST, tmp_path / "live"))) as database:
        database.execute(f"PRAGMA user_version = {NEWEST + 1}")
        left = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    files = [left / "ledger.sqlite", left / "ledger.sqlite-wal"]
    before = [file.read_bytes() for file in files]
    with pytest.raises(UsageError, match="newer"):
        open_migrated(files[0])
    assert [file.read_bytes() for file in files] == before
