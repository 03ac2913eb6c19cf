"""The fixture ledger of each format, which `scripts/ledger-fixture` makes from real use."""

import contextlib
import re
import sqlite3

from orchestrata.ledger.ledger import Ledger
from orchestrata.redaction.redactor import Redactor
from support.user import ROOT

PROJECT = "/tmp/ledger-fixture/home/project"


def install(version, state):
    text = (ROOT / f"tests/storage/formats/{version}.sql").read_text()
    state.mkdir(exist_ok=True)
    for name, contents in re.findall(r"^-- (audit\.\w+): (\w+)$", text, re.MULTILINE):
        (state / name).write_bytes(bytes.fromhex(contents))
    with contextlib.closing(sqlite3.connect(state / "ledger.sqlite")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {text} PRAGMA journal_mode = WAL;")
    return state / "ledger.sqlite"


def rows(path, query, *values):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(query, values).fetchall()


@contextlib.asynccontextmanager
async def opened(path):
    ledger = Ledger(path, Redactor())
    try:
        yield ledger
    finally:
        await ledger.close()
