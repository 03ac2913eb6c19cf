"""The base of every method's parameters, and the methods on sessions, tasks and the daemon."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from orchestrata.domain.records import Approval, Run, Session, Task
from orchestrata.domain.subagents import Pattern

# Every method takes this parameter: a code from the second factor.
CODE_PARAMETER = "totp"
MAX_REQUEST_BYTES = 16 * 2**20
# SQLite takes no larger one, and reads a limit below 0 as none.
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    """A method that takes nothing, and the base of all that do."""


class OpenSession(Params, frozen=True):
    cwd: str
    env: dict[str, str] = field(default_factory=dict)


class Opened(Struct, frozen=True):
    """`session` is None outside a repository."""

    version: str
    session: Session | None


class Intent(Params, frozen=True):
    """`checks` of None means the configured ones. `limits` holds values as a user types them."""

    text: str
    agent: str | None = None
    checks: tuple[str, ...] | None = None
    allow: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    limits: dict[str, str] = field(default_factory=dict)
    read_only: bool = False
    dirty: bool = False
    pattern: Literal[Pattern, "auto"] | None = None


class OneTask(Params, frozen=True):
    """An id or its prefix, or None for the one task of the session that the method can apply to."""

    task: str | None = None


class Respond(OneTask, frozen=True):
    text: str = ""


class Resume(OneTask, frozen=True):
    allow: tuple[str, ...] | None = None
    checks: tuple[str, ...] | None = None
    limits: dict[str, str] = field(default_factory=dict)


class Approve(OneTask, frozen=True):
    """`with_mine` lets a pull request carry the user's own unpublished work."""

    commit: str | None = None
    pr: bool = False
    with_mine: bool = False


class Watch(OneTask, frozen=True):
    """`start` is the first sequence number wanted; `latest` starts where the task last queued."""

    start: Count = 0
    latest: bool = False
    follow: bool = True


class ListTasks(Params, frozen=True):
    everywhere: bool = False
    limit: Count = 100


class ListRuns(OneTask, frozen=True):
    """The runs of one task, or of the project's latest `limit` tasks."""

    limit: Count = 100


class OneRun(Params, frozen=True):
    run: str | None = None


class Review(Struct, frozen=True):
    """`left_out_diff` shows the saved files that are not part of the change."""

    task: Task
    diff: str
    left_out_diff: str
    runs: list[Run]
    approvals: list[Approval]


class Stop(Params, frozen=True):
    only_if_idle: bool = False


class Stopping(Struct, frozen=True):
    stopping: bool
    interrupted: tuple[str, ...]


class FeedStatus(Struct, frozen=True):
    """`behind` counts the events that it has yet to deliver."""

    name: str
    behind: int
    problem: str | None
