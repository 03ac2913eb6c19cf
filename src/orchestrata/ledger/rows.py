"""Each kind of record, and the rows that it is stored as. Its text is redacted on the way."""

import functools
import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from orchestrata.domain.audit import AuditEntry
from orchestrata.domain.events import Event, ModelCall, Payload
from orchestrata.domain.issues import Claim
from orchestrata.domain.memory import Entry, Forget
from orchestrata.domain.messages import SurfaceMessage
from orchestrata.domain.records import Approval, Position, Quota, Run, Session, Task, Trust
from orchestrata.domain.text import encodable
from orchestrata.domain.underway import Over, Underway
from orchestrata.ledger import memory
from orchestrata.ledger.audit import Chain
from orchestrata.redaction.redactor import Redactor

Record = (
    Session
    | Quota
    | Position
    | Trust
    | Task
    | Run
    | Approval
    | Event[Payload]
    | Entry
    | Forget
    | Claim
    | SurfaceMessage
    | AuditEntry
    | Underway
    | Over
)

# For each record: its table, and the fields that are also columns. The first is the key.
_TABLES: dict[type, tuple[str, tuple[str, ...]]] = {
    Session: ("sessions", ("id", "checkout")),
    Quota: ("quotas", ("id",)),
    Position: ("positions", ("id",)),
    Trust: ("trust", ("project_root",)),
    Task: ("tasks", ("id", "session_id", "project_root", "parent_id", "status", "column")),
    Claim: ("claims", ("id", "workflow", "released")),
    SurfaceMessage: ("messages", ("id", "task_id", "project_root", "channel")),
    Run: ("runs", ("id", "task_id")),
    Approval: ("approvals", ("id", "task_id", "project_root", "status")),
    Event: ("events", ("seq", "session_id", "task_id", "kind")),
}
# Names that we must be able to follow later. Every other string is redacted.
VERBATIM = frozenset(
    {"id", "session_id", "task_id", "run_id", "parent_id", "runs", "digests", "hosts"}
    | {"login", "login_hosts", "scope", "step", "workflow", "identifier", "issue_source"}
    | {"heard", "since", "seen", "ordered", "reported", "before_question", "asked"}
    | {"checkout", "project_root", "branch", "target", "base", "commit", "left_out_commit"}
    | {"schema", "kind", "stage", "status", "waiting_for", "agent", "volk", "driver"}
    | {"ts", "created", "updated", "started", "ended", "requested", "resolved"}
    | {"approval_id", "head", "handled", "owner", "conflicts"}
)
_USAGE = (
    "INSERT INTO usage VALUES (:seq, :ts, :task_id, :run_id, :project, :volk, :provider, :model,"
    " :input_tokens, :output_tokens, :cache_read_tokens, :usd, :charged_usd)"
)


class Rows:
    def __init__(self, database: sqlite3.Connection, redactor: Redactor, chain: Chain) -> None:
        self._database = database
        self._redactor = redactor
        self._chain = chain

    def store(self, record: Record, numbers: Iterator[int]) -> None:
        """Within a transaction. An event takes the next of the `numbers`."""
        match record:
            case Event():
                fields = self._redacted(record) | {"seq": next(numbers)}
                self._put(Event, fields)
                if isinstance(record.payload, ModelCall):
                    call = fields["payload"]
                    self._database.execute(_USAGE, fields | call | call["usage"])
            case AuditEntry():
                self._chain.append(self._database, self._redacted(record))
            case Entry():
                memory.store(self._database, self._redacted(record))
            case Forget():
                memory.forget(self._database, record)
            case Over():
                self._database.execute("DELETE FROM underway WHERE id = ?", (record.id,))
            case _ if isinstance(record, Underway):
                row = record.id, type(record).__name__, _json(self._redacted(record))
                self._database.execute("REPLACE INTO underway VALUES (?, ?, ?)", row)
            case _:
                self._put(type(record), self._redacted(record))

    def _put(self, kind: type, fields: dict[str, Any]) -> None:
        table, columns = _TABLES[kind]
        row = [*(fields[name] for name in columns), _json(fields)]
        self._database.execute(_upsert(table, columns), row)

    def _redacted(self, value: Any) -> Any:
        if not value:
            return value
        if isinstance(value, str):
            return self._redactor.redact(encodable(value))
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value).items()
            return {k: v if k in VERBATIM else self._redacted(v) for k, v in fields}
        if isinstance(value, list | tuple):
            return [self._redacted(item) for item in value]
        if isinstance(value, dict):
            return {self._redacted(k): self._redacted(v) for k, v in value.items()}
        return value


@functools.cache
def _upsert(table: str, columns: tuple[str, ...]) -> str:
    updates = ", ".join(f"[{name}] = excluded.[{name}]" for name in (*columns[1:], "record"))
    return (
        f"INSERT INTO {table} VALUES ({'?, ' * len(columns)}?)"
        f" ON CONFLICT ({columns[0]}) DO UPDATE SET {updates}"
    )


def _json(fields: dict[str, Any]) -> str:
    return msgspec.json.encode(fields).decode()
