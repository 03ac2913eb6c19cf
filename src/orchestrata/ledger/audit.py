"""The audit chain. Each entry is signed together with the signature before it.

The key and the chain's head are kept beside the database, so whoever can edit only the database
can neither sign an entry nor hide that the last ones are gone.
"""

import contextlib
import hmac
import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from orchestrata.config.private_files import write_private
from orchestrata.domain.audit import AuditEntry, Verification
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.threads import off_loop
from orchestrata.ledger.reading import reading

_PAGE = 2_000
_ROWS = (
    "SELECT seq, CAST(task_id AS BLOB), CAST(record AS BLOB), CAST(signature AS BLOB)"
    " FROM audit WHERE seq >= ? ORDER BY seq LIMIT ?"
)
_FIRST_ROWID = -(2**63)

log = logging.getLogger(__name__)


class _Link(NamedTuple):
    seq: int = 0
    signature: bytes = b""


class Chain:
    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path = path
        self._key_file = path.with_name("audit.key")
        self._head_file = path.with_name("audit.head")
        if not self._key_file.exists():
            write_private(self._key_file, os.urandom(32))
        self._key = self._key_file.read_bytes()
        self._head = self._anchor()
        # A crash can leave the anchor behind the database, but never ahead of it.
        with self.extending():
            self._newest, _ = self._follow(database, self._head, self._head.seq + 1, -1)

    @contextlib.contextmanager
    def extending(self) -> Iterator[None]:
        """Around a transaction. The head moves only once that has been committed."""
        self._newest = self._head
        yield
        if self._newest != self._head:
            self._head = self._newest
            try:
                self._store_anchor()
            except OSError:
                log.exception("The head of the audit chain could not be stored")

    def append(self, database: sqlite3.Connection, fields: dict[str, Any]) -> None:
        """It goes on from the true head, so later entries never close a gap."""
        (last,) = database.execute("SELECT max(seq) FROM audit").fetchone()
        seq, task_id = max(last or 0, self._newest.seq) + 1, fields["task_id"] or ""
        record = msgspec.json.encode(fields | {"seq": seq})
        self._newest = self._link(self._newest, seq, task_id.encode(), record)
        row = seq, task_id, record.decode(), self._newest.signature.decode()
        database.execute("INSERT INTO audit VALUES (?, ?, ?, ?)", row)

    async def verify(self) -> Verification:
        """A page at a time, off the event loop."""
        head, reached, start = self._head, _Link(), _FIRST_ROWID
        with contextlib.closing(sqlite3.connect(self._path, check_same_thread=False)) as database:
            while True:
                before = reached
                reached, odd = await off_loop(self._follow, database, reached, start, _PAGE)
                if odd is not None or reached == before:
                    break
                start = reached.seq + 1
        if odd is not None and odd <= reached.seq + 1:
            return Verification(False, reached.seq, odd, "altered")
        if reached.seq < head.seq:
            return Verification(False, reached.seq, reached.seq + 1, "missing")
        if reached.seq == head.seq and reached != head:
            return Verification(False, head.seq - 1, head.seq, "altered")
        if odd is not None:
            return Verification(False, reached.seq, odd, "altered")
        return Verification(True, reached.seq)

    def newest(self, task_id: str | None, limit: int) -> list[AuditEntry]:
        where = "" if task_id is None else "WHERE task_id = :task"
        query = f"SELECT seq, CAST(record AS BLOB) FROM audit {where} ORDER BY seq DESC LIMIT :most"
        with reading(self._path) as database:
            rows = database.execute(query, {"task": task_id, "most": limit}).fetchall()
        return [_decoded(seq, record) for seq, record in rows]

    def _follow(
        self, database: sqlite3.Connection, link: _Link, start: int, limit: int
    ) -> tuple[_Link, int | None]:
        """The last sound link, and the number of the row after it if that one does not fit."""
        for seq, task_id, record, signature in database.execute(_ROWS, (start, limit)):
            following = self._link(link, seq, task_id or b"", record or b"")
            if seq != link.seq + 1 or following.signature != signature:
                return link, seq
            link = following
        return link, None

    def _link(self, before: _Link, seq: int, task_id: bytes, record: bytes) -> _Link:
        signed = b"%s %d %d %s%s" % (before.signature, seq, len(task_id), task_id, record)
        return _Link(seq, hmac.digest(self._key, signed, "sha256").hex().encode())

    def _anchor(self) -> _Link:
        text = self._head_file.read_bytes() if self._head_file.exists() else b""
        found = re.fullmatch(rb"(\d+) ([0-9a-f]{64})\n", text)
        return _Link(int(found[1]), found[2]) if found else _Link()

    def _store_anchor(self) -> None:
        """One write of a fixed size. It is not synced, as an old anchor is still a true one."""
        descriptor = os.open(self._head_file, os.O_WRONLY | os.O_CREAT, 0o600)
        with open(descriptor, "wb") as file:
            file.write(b"%020d %s\n" % self._head)


def _decoded(seq: int, record: bytes) -> AuditEntry:
    try:
        return msgspec.json.decode(record, type=AuditEntry)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise OrchestrataError(
            f"Entry {seq} of the audit chain cannot be read.", "Run `orchestrata audit verify`."
        ) from None
