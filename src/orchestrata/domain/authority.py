"""The audit chain's entries, and the requests on approvals, policy and the second factor."""

from typing import Literal

from msgspec import Struct

from orchestrata.domain.requests import Count, OneTask, Params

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


class ListApprovals(Params, frozen=True):
    """A `task` brings the approvals of its children too."""

    task: str | None = None
    pending: bool = False
    everywhere: bool = False
    limit: Count = 100


class OneApproval(Params, frozen=True):
    approval: str


class DenyApproval(OneApproval, frozen=True):
    reason: str = ""


class Code(Params, frozen=True):
    code: str


class Enrolment(Struct, frozen=True):
    secret: str
    uri: str


class FactorStatus(Struct, frozen=True):
    enrolled: bool
    since: str | None = None


class PolicyFile(Struct, frozen=True):
    """`untrusted` holds the lines of the permits that wait for trust.

    `unknown_agents` are named in it but not configured here, and so may be misspelt.
    """

    file: str
    problem: str | None = None
    untrusted: tuple[int, ...] = ()
    unknown_agents: tuple[str, ...] = ()


class Explain(Params, frozen=True):
    """`agents` is a chain of delegation, which ends with the one that acts."""

    action: str
    agents: tuple[str, ...] = ()
    detail: str = ""
    target: str | None = None


class Cited(Struct, frozen=True):
    file: str
    line: int
    effect: str
    text: str


class LayerAnswer(Struct, frozen=True):
    layer: str
    principal: str
    allowed: bool
    why: str
    rules: tuple[Cited, ...]


class Explanation(Struct, frozen=True):
    decision: Literal["allowed", "needs_approval", "needs_second_factor", "denied"]
    layers: tuple[LayerAnswer, ...]
    notices: tuple[str, ...] = ()
