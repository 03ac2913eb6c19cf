"""The `orchestrata.event/1` stream: one envelope, and a closed set of typed payloads."""

from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

import msgspec
from msgspec import Struct

from orchestrata.domain.records import STATUSES, ApprovalStatus, CheckResult, Status, WaitingFor
from orchestrata.domain.subagents import Output
from orchestrata.domain.teams import Column, Message
from orchestrata.domain.usage import Usage

Stage = Literal["queue", "setup", "prepare", "execute", "collect", "verify", "land"]


class StageEnter(Struct, frozen=True):
    kind: ClassVar[str] = "stage_enter"


class StageExit(Struct, frozen=True):
    kind: ClassVar[str] = "stage_exit"
    seconds: float


class Progress(Struct, frozen=True):
    """Something that the agent said or printed."""

    kind: ClassVar[str] = "stage_progress"
    text: str


class ToolCall(Struct, frozen=True):
    """`summary` is the command, the path or whatever else best says what the call does."""

    kind: ClassVar[str] = "tool_call"
    call_id: str
    tool: str
    summary: str


class ToolResult(Struct, frozen=True):
    kind: ClassVar[str] = "tool_result"
    call_id: str
    ok: bool
    output: str


class ModelCall(Struct, frozen=True):
    """One metered call.

    `charged_usd` is what limits count: the price, or a ceiling rate where that is unknown.
    `estimated` is true if the provider did not report all of the usage. `seconds` is how long the
    provider took, if the gateway saw the call through.
    """

    kind: ClassVar[str] = "usage"
    provider: str
    model: str
    usage: Usage
    charged_usd: float
    estimated: bool = False
    seconds: float | None = None


class Question(Struct, frozen=True):
    kind: ClassVar[str] = "question"
    text: str


class Answer(Struct, frozen=True):
    kind: ClassVar[str] = "answer"
    text: str


class ApprovalRequested(Struct, frozen=True):
    """`detail` is the command, or the arguments of the call."""

    kind: ClassVar[str] = "approval.requested"
    approval_id: str
    action: str
    detail: str
    reasons: tuple[str, ...]
    second_factor: bool


class ApprovalResolved(Struct, frozen=True):
    kind: ClassVar[str] = "approval.resolved"
    approval_id: str
    action: str
    status: ApprovalStatus
    note: str


class Artifact(Struct, frozen=True):
    """Work was saved to a commit in the user's repository."""

    kind: ClassVar[str] = "artifact"
    commit: str
    paths: tuple[str, ...]


class Proposal(Struct, frozen=True):
    """The agent claims to be done. Nothing has been judged yet."""

    kind: ClassVar[str] = "proposal"
    summary: str
    commit: str | None


class Checked(CheckResult, frozen=True):
    """One check has ended."""

    kind: ClassVar[str] = "check"


class Verdict(Struct, frozen=True):
    """`reasons` says why the gate refused; `holds` why a passing change needs a person."""

    kind: ClassVar[str] = "verdict"
    passed: bool
    verified: bool
    commit: str | None
    reasons: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()


class GovernanceBlocked(Struct, frozen=True):
    """The gate `may_execute` refused a run."""

    kind: ClassVar[str] = "governance.blocked"
    reasons: tuple[str, ...]


class EgressRefused(Struct, frozen=True):
    """The proxy refused a host. `command` would allow it, and is None if nothing may."""

    kind: ClassVar[str] = "egress.refused"
    host: str
    port: int
    reason: str
    command: str | None


class Degraded(Struct, frozen=True):
    """A `direct` agent stands in for the task's own."""

    kind: ClassVar[str] = "degraded"
    agent: str
    reason: str


class Fallback(Struct, frozen=True):
    """Model calls leave one route for another. Both are written `provider/model`."""

    kind: ClassVar[str] = "route.fallback"
    source: str
    target: str
    reason: str


class Delayed(Struct, frozen=True):
    """A model call waits in the gateway."""

    kind: ClassVar[str] = "route.wait"
    reason: str


class Handover(Struct, frozen=True):
    """Another agent goes on from the saved work."""

    kind: ClassVar[str] = "agent.fallback"
    source: str
    target: str
    reason: str


class Paused(Struct, frozen=True):
    """The task has no model to call, and goes on by itself at `until`."""

    kind: ClassVar[str] = "paused"
    until: str
    reason: str


class Delegated(Struct, frozen=True):
    """The task has started a child. `text` is the child's title."""

    kind: ClassVar[str] = "delegated"
    child: str
    agent: str
    text: str


class Returned(Struct, frozen=True):
    """A child has ended. If it is `landed`, its change is in this task's workspace."""

    kind: ClassVar[str] = "returned"
    child: str
    status: Status
    output: Output


class Chosen(Struct, frozen=True):
    """A pattern or an agent was picked for the task."""

    kind: ClassVar[str] = "chosen"
    what: Literal["pattern", "agent"]
    choice: str
    reason: str


class Posted(Struct, frozen=True):
    """A message was added to a card, or a review given. `step` names the child that wrote it."""

    kind: ClassVar[str] = "message"
    message: Message
    step: str | None = None


class Relayed(Struct, frozen=True):
    """A companion has recorded what was said on its own channel. The event may have no task."""

    kind: ClassVar[str] = "surface.message"
    id: str
    channel: str
    sender: str
    body: str


class Moved(Struct, frozen=True):
    """A card is now in another column."""

    kind: ClassVar[str] = "moved"
    column: Column


class StatusChange(Struct, frozen=True):
    """The task has a new status, which is also the event's kind."""

    status: Status
    reasons: tuple[str, ...] = ()
    waiting_for: WaitingFor | None = None
    title: str = ""

    @property
    def kind(self) -> str:
        return self.status


AgentActivity = Progress | ToolCall | ToolResult
_FixedKind = (
    StageEnter
    | StageExit
    | AgentActivity
    | ModelCall
    | Question
    | Answer
    | ApprovalRequested
    | ApprovalResolved
    | Artifact
    | Proposal
    | Checked
    | Verdict
    | GovernanceBlocked
    | EgressRefused
    | Degraded
    | Fallback
    | Delayed
    | Handover
    | Paused
    | Delegated
    | Returned
    | Chosen
    | Posted
    | Moved
    | Relayed
)
Payload = _FixedKind | StatusChange
PAYLOADS: dict[str, type[Payload]] = {
    **{payload.kind: payload for payload in get_args(_FixedKind)},
    **dict.fromkeys(STATUSES, StatusChange),
}

P = TypeVar("P")


class Event(Struct, Generic[P], frozen=True, kw_only=True):
    """The envelope. The ledger assigns `seq`."""

    schema: Literal["orchestrata.event/1"] = "orchestrata.event/1"
    seq: int = 0
    ts: str
    project: str
    session_id: str
    task_id: str
    run_id: str | None
    volk: str
    driver: str
    stage: Stage
    kind: str
    payload: P


_ENVELOPE = Event[msgspec.Raw]


def decode_event(data: bytes | str | msgspec.Raw) -> Event[Payload]:
    """Parse one event, giving the payload the type that its kind names."""
    event: Event[Any] = msgspec.json.decode(data, type=_ENVELOPE)
    payload = msgspec.json.decode(event.payload, type=PAYLOADS[event.kind])
    return msgspec.structs.replace(event, payload=payload)


def decode_if_known(data: bytes | str | msgspec.Raw) -> Event[Payload] | None:
    """As `decode_event`, but None for a kind or a shape that only another version knows."""
    try:
        return decode_event(data)
    except (KeyError, msgspec.DecodeError):
        return None
