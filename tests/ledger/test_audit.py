"""What `audit verify` finds when someone who can edit only the database has done so."""

import contextlib
import shutil
import sqlite3

import pytest

from orchestrata.domain.audit import AuditEntry, Verification
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Session
from orchestrata.ledger import audit
from orchestrata.ledger.ledger import Ledger
from orchestrata.redaction.redactor import Redactor


def entry(detail="x"):
    return AuditEntry(ts="now", kind="gate", action="a", outcome="passed", detail=detail)


@contextlib.asynccontextmanager
async def opened(folder):
    folder.mkdir(exist_ok=True)
    ledger = Ledger(folder / "ledger.sqlite", Redactor())
    yield ledger
    await ledger.close()


async def append(folder, count, detail="x"):
    async with opened(folder) as ledger:
        await ledger.writer.write(*[entry(detail)] * count)
        return await ledger.audit.verify()


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(audit, "_PAGE", 2)


@pytest.mark.parametrize(
    ("edit", "first_bad", "problem"),
    [
        ("UPDATE audit SET record = replace(record, 'passed', 'held') WHERE seq > 2", 3, "altered"),
        ("UPDATE audit SET task_id = 'tsk_1' WHERE seq = 5", 5, "altered"),
        ("UPDATE audit SET record = x'ff', signature = 7 WHERE seq = 1", 1, "altered"),
        ("DELETE FROM audit WHERE seq = 3", 3, "missing"),
        ("DELETE FROM audit WHERE seq > 3", 4, "missing"),
        ("DELETE FROM audit", 1, "missing"),
        ("DELETE FROM audit WHERE seq = 4; UPDATE audit SET seq = 4 WHERE seq = 5", 4, "altered"),
        ("INSERT INTO audit SELECT 6, task_id, record, signature FROM audit LIMIT 1", 6, "altered"),
    ],
)
async def test_the_first_fault_is_named_and_later_entries_never_hide_it(
    tmp_path, edit, first_bad, problem
):
    assert await append(tmp_path, 5) == Verification(True, 5)
    with contextlib.closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as database:
        database.executescript(edit)
    expected = Verification(False, first_bad - 1, first_bad, problem)
    assert await append(tmp_path, 0) == expected
    assert await append(tmp_path, 3) == expected


async def test_a_chain_made_without_the_key_is_refused(tmp_path):
    await append(tmp_path / "real", 3)
    await append(tmp_path / "forged", 3, "another story")
    shutil.copy(tmp_path / "forged/ledger.sqlite", tmp_path / "real")
    assert await append(tmp_path / "real", 0) == Verification(False, 0, 1, "altered")


async def test_another_ending_is_refused_even_if_it_is_signed(tmp_path):
    await append(tmp_path / "real", 2)
    shutil.copytree(tmp_path / "real", tmp_path / "other")
    await append(tmp_path / "real", 1)
    await append(tmp_path / "other", 1, "another ending")
    shutil.copy(tmp_path / "other/ledger.sqlite", tmp_path / "real")
    assert await append(tmp_path / "real", 0) == Verification(False, 2, 3, "altered")


@pytest.mark.parametrize("is_lost", [False, True])
async def test_an_anchor_that_a_crash_left_behind_raises_no_alarm(tmp_path, is_lost):
    await append(tmp_path, 2)
    old = (tmp_path / "audit.head").read_bytes()
    await append(tmp_path, 2)
    (tmp_path / "audit.head").write_bytes(b"" if is_lost else old)
    assert await append(tmp_path, 1) == Verification(True, 5)


async def test_an_entry_is_redacted_and_shares_the_fate_of_its_transaction(tmp_path):
    async with opened(tmp_path) as ledger:
        clash = [Session(name, "p", "/p", "/p") for name in ("ses_1", "ses_2")]
        with pytest.raises(OrchestrataError):
            await ledger.writer.write(entry(), *clash)
        ledger.writer.along(entry("https://me:hunter2secret@example.com"))
        await ledger.writer.write(clash[0])
        assert await ledger.audit.verify() == Verification(True, 1)
        assert "hunter2secret" not in ledger.audit.newest(None, 9)[0].detail
