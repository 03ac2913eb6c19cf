"""Steps that one transaction cannot hold. Each is noted first, so that recovery can finish it."""

from msgspec import Struct

from orchestrata.domain.events import ModelCall, Verdict
from orchestrata.domain.records import Approval, CheckResult


class Applying(Struct, frozen=True, kw_only=True):
    """The task `id` is taking its target from `base` to `commit`.

    If that is a merge, the `verdict`, `checks` and `artifacts` are the merge's.
    """

    id: str
    base: str
    commit: str
    approvals: tuple[Approval, ...] = ()
    verdict: Verdict | None = None
    checks: tuple[CheckResult, ...] = ()
    artifacts: tuple[str, ...] = ()


class SentBack(Struct, frozen=True):
    """The change of the task `id` conflicts or fails on its moved target, and must be mended."""

    id: str
    reasons: tuple[str, ...]
    feedback: str
    conflicts: tuple[str, ...] = ()


class Calling(Struct, frozen=True):
    """A model call is in flight for `owner`, which may be a task. `call` estimates its usage."""

    id: str
    owner: str
    call: ModelCall


class Over(Struct, frozen=True):
    """Deletes the note with this `id`. Write it in the transaction that records the outcome."""

    id: str


Underway = Applying | SentBack | Calling
