"""The audit chain's entries, and the requests that read it."""

from typing import Literal

from msgspec import Struct

from orchestrata.domain.requests import Count, OneTask

AuditKind = Literal["gate", "authorisation", "approval", "delegation", "storage"]


class AuditEntry(Struct, frozen=True, kw_only=True):
    """`agent` is None for what the user did in person. The ledger assigns `seq`."""

    seq: int = 0
    ts: str
    kind: AuditKind
    action: str
    outcome: str
    user: str | None = None
    agent: str | None = None
    project_root: str | None = None
    task_id: str | None = None
    run_id: str | None = None
    commit: str | None = None
    approval_id: str | None = None
    detail: str = ""
    reasons: tuple[str, ...] = ()


class Verification(Struct, frozen=True):
    """`entries` is how many are sound. `first_bad` is the number of the first that is not."""

    intact: bool
    entries: int
    first_bad: int | None = None
    problem: Literal["altered", "missing"] | None = None


class ListAudit(OneTask, frozen=True):
    limit: Count = 100
