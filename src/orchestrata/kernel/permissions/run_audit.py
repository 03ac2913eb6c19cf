"""One run's entries in the audit chain, within a bound on how much it can add."""

from typing import Any

from orchestrata.domain.audit import AuditKind
from orchestrata.domain.records import Approval
from orchestrata.domain.text import head
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.permissions import auditing
from orchestrata.redaction.redactor import Redactor

RUN_AUDIT_BYTES = 16 * 2**20
_ENTRY_BYTES = 500
_AUDITED_CHARS = 1_000


class RunAudit:
    """`user` is who started the run. It is None until the run's token has been verified."""

    def __init__(self, journal: Journal, redactor: Redactor) -> None:
        self.user: str | None = None
        self._journal = journal
        self._redactor = redactor
        self._room = RUN_AUDIT_BYTES

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def add(self, kind: AuditKind, action: str, outcome: str, detail: str, **more: Any) -> None:
        if self.is_full:
            return
        task, detail = self._journal.task, head(self._redactor.redact(detail), _AUDITED_CHARS)
        entry = auditing.entry(task, kind, action, outcome, user=self.user, detail=detail, **more)
        self._journal.record(entry)
        self._room -= _size_of(entry)
        if self.is_full:
            self._journal.record(auditing.entry(task, kind, "every further call", "denied"))

    def count(self, approval: Approval, depth: int) -> None:
        """It is stored as a record, two audit entries, and an event in each of `depth` tasks."""
        self._room -= (3 + depth) * _size_of(approval)


def _size_of(record: object) -> int:
    return _ENTRY_BYTES + len(repr(record).encode())
