"""What a child task is given, and what it gives back."""

from typing import Literal

from msgspec import Struct

ContextMode = Literal["isolated", "fork", "shared"]
Pattern = Literal["subagent", "handoff", "router", "pipeline"]
# A child's duty: `work` must change files, and a `turn` may. `advice` is no part of the result.
Duty = Literal["work", "turn", "advice"]


class Spec(Struct, frozen=True, kw_only=True):
    """A child's rights and limits, within its parent's. `timeout` is in seconds."""

    role: str | None
    pattern: Pattern = "subagent"
    duty: Duty = "work"
    model: str | None
    context: ContextMode
    tools: tuple[str, ...]
    trust: int
    tokens: int
    usd: float
    timeout: float
    depth: int
    max_depth: int
    max_children: int


class EvidenceRef(Struct, frozen=True):
    """`found` is what the ledger holds for the reference, or None. `seq` is its event."""

    ref: str
    found: str | None
    seq: int | None = None


class Output(Struct, frozen=True, kw_only=True):
    """`confidence` is the child's own estimate, from 0 to 1, and None if it gave none."""

    summary: str
    evidence: tuple[EvidenceRef, ...] = ()
    artifacts: tuple[str, ...] = ()
    confidence: float | None = None
    needs_review: bool = False
    obstacles: tuple[str, ...] = ()
