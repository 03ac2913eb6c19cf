"""All that a coordinator and a worker can say to each other about one run."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from orchestrata.config.launch import ShellGuard
from orchestrata.config.settings import Limits
from orchestrata.domain.events import (
    Degraded,
    Delayed,
    EgressRefused,
    Fallback,
    Progress,
    ToolCall,
    ToolResult,
)
from orchestrata.domain.records import Run, Task
from orchestrata.fleet.wire.letters import Name
from orchestrata.kernel.brief import Brief
from orchestrata.models.grant import Allowance

Oid = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}([0-9a-f]{24})?\Z")]
Oids = Annotated[tuple[Oid, ...], Meta(max_length=10_000)]
Count = Annotated[int, Meta(ge=0, le=10**12)]
Dollars = Annotated[float, Meta(ge=0, le=10**9)]
Label = Annotated[str, Meta(max_length=300)]
WorkerStage = Literal["setup", "prepare", "execute"]

# The only events that a worker can add to a task's stream, beside its stages and its usage.
TELLABLE = (Progress, ToolCall, ToolResult, EgressRefused, Fallback, Delayed, Degraded)


class Message(Struct, frozen=True, tag=True):
    pass


class Source(Struct, frozen=True):
    """The project, whose `path` is empty, or a submodule: and what decides how git writes it."""

    path: str
    commits: Oids
    settings: dict[str, str]
    excludes: str
    sparse: str
    has_lfs: bool


class Assignment(Message, frozen=True, kw_only=True):
    """All that a worker is told of a run.

    `store` names its copy of the project. `taint` is the unapproved work, if any, for which `setup`
    gets no network. It `continues` if the task's commit is still the one that the last run saved.
    """

    task: Task
    run: Run
    brief: Brief
    interrupted: bool
    continues: bool
    store: Name
    sources: tuple[Source, ...]
    origin: Oid
    setup: tuple[str, ...]
    taint: str | None
    checks: tuple[str, ...]
    limits: Limits
    allowances: list[Allowance]
    free_only: bool
    shell: ShellGuard
    may_edit: bool
    tools: list[dict[str, Any]]


class Waiting(Message, frozen=True):
    """While it `holds`, the run waits for a person or a child."""

    holds: bool


class Stop(Message, frozen=True):
    pass


class Snapshot(Message, frozen=True):
    """Gives `Work`."""


class BringIn(Message, frozen=True):
    old: Oid
    new: Oid


class Bundle(Message, frozen=True):
    """Gives a git bundle, and the commits at which its history is cut off."""

    path: str
    commits: Oids
    haves: Oids
    shallow: Oids


class LargeFile(Message, frozen=True):
    """Gives an LFS object, or nothing."""

    path: str
    oid: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    size: int


class Told(Message, frozen=True):
    kind: str
    payload: dict[str, Any]


class InStage(Message, frozen=True):
    """None ends the stage."""

    stage: WorkerStage | None


class HoldsLogin(Message, frozen=True):
    pass


class Work(Message, frozen=True):
    """`commit` is the change, if there is one, and `aside` also holds what is left out of it."""

    commit: Oid | None
    aside: Oid | None = None
    left_out: Annotated[tuple[str, ...], Meta(max_length=1_000)] = ()


class Ended(Message, frozen=True):
    """`text` is the agent's last message if it finished, and otherwise the reason.

    A quota that is exhausted comes back in `rest_seconds`, if it does by itself.
    """

    outcome: Literal["finished", "failed", "exhausted", "refused", "stopped"]
    text: str
    work: Work | None = None
    rest_seconds: Annotated[float, Meta(ge=0, le=10**8)] | None = None


class Prompt(Message, frozen=True):
    interrupted: bool


class Ask(Message, frozen=True):
    question: str


class Permit(Message, frozen=True):
    command: str


class UseTool(Message, frozen=True):
    name: str
    arguments: Any


class Charge(Message, frozen=True):
    """Gives what is left of each limit."""

    provider: Label
    model: Label
    input_tokens: Count
    output_tokens: Count
    cache_read_tokens: Count
    usd: Dollars | None
    charged_usd: Dollars
    estimated: bool
    seconds: Annotated[float, Meta(ge=0, le=10**6)] | None = None


CoordinatorNote = Assignment | Waiting | Stop
CoordinatorCall = Snapshot | BringIn | Bundle | LargeFile
WorkerNote = Told | InStage | HoldsLogin | Ended
WorkerCall = Work | Prompt | Ask | Permit | UseTool | Charge | Bundle | LargeFile
