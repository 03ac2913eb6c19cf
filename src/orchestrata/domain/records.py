"""The records that the ledger keeps and that commands print."""

from typing import Literal, get_args

from msgspec import Struct

from orchestrata.domain.issues import IssueRef
from orchestrata.domain.pulls import PullRequest
from orchestrata.domain.subagents import Output, Spec
from orchestrata.domain.teams import Assignment, Column, Message, Roadmap
from orchestrata.domain.usage import Usage

Status = Literal[
    "queued",
    "running",
    "waiting",
    "resolved",
    "needs_work",
    "blocked",
    "cancelled",
    "landed",
    "rejected",
]
STATUSES: tuple[Status, ...] = get_args(Status)
ACTIVE: tuple[Status, ...] = ("queued", "running")
CLOSED: tuple[Status, ...] = ("landed", "rejected")
OPEN = tuple(status for status in STATUSES if status not in CLOSED)

WaitingFor = Literal["review", "answer", "approval", "key", "plan", "board", "tracker"]
ApprovalStatus = Literal["pending", "approved", "denied", "expired"]
# How each completes "waiting for".
WANTED: dict[WaitingFor, str] = {
    "review": "a review",
    "answer": "an answer",
    "approval": "an approval",
    "key": "a key",
    "plan": "approval of its roadmap",
    "tracker": "its workflow",
    "board": "its next step on the board",
}
RunStatus = Literal["running", "finished", "failed", "cancelled", "interrupted", "exhausted"]


class Session(Struct, frozen=True):
    """A user's line of work in one checkout."""

    id: str
    project: str
    project_root: str
    checkout: str


class Tally(Struct, frozen=True):
    """What one test runner reported. `cut_short` means that a test program ended mid-report."""

    runner: str
    ran: int
    skipped: int = 0
    cut_short: bool = False


class CheckResult(Struct, frozen=True):
    """One check that we ran. `exit_code` is None if it was stopped at a limit.

    `base_passed` is None, and `base_tests` empty, unless the check was also run on the base.
    """

    command: str
    exit_code: int | None
    output: str
    seconds: float
    tests: tuple[Tally, ...] = ()
    base_tests: tuple[Tally, ...] = ()
    base_passed: bool | None = None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class Criterion(Struct, frozen=True):
    """Only a model can call it met or unmet. `opinion` then says which agent did, and why."""

    text: str
    status: Literal["unverified", "met", "unmet"] = "unverified"
    opinion: str | None = None


class Task(Struct, frozen=True, kw_only=True):
    """A team's child has a `step`, its key in the flow, and the `epoch` in which it last started.

    A card has a `column`. Its `messages` are kept as events, and filled in by `board.get`.
    `text` is the start of the request, unless the title or an issue has all of it.
    A commit is kept `off_branch` if it holds a login's token.
    `pruned` is when `gc` removed its transcript and the output of its checks.
    """

    id: str
    title: str
    text: str = ""
    status: Status = "queued"
    verified: bool = False
    summary: str = ""
    reasons: tuple[str, ...] = ()
    waiting_for: WaitingFor | None = None
    notices: tuple[str, ...] = ()
    refused_hosts: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    attempts: int = 0
    runs: tuple[str, ...] = ()
    branch: str
    commit: str | None = None
    off_branch: bool = False
    usage: Usage = Usage()
    checks: tuple[CheckResult, ...] = ()
    acceptance: tuple[Criterion, ...] = ()
    left_out: tuple[str, ...] = ()
    left_out_commit: str | None = None
    labels: tuple[str, ...] = ()
    agent: str
    driver: str
    degraded: bool = False
    login: str | None = None
    read_only: bool = False
    dirty: bool = False
    base: str
    target: str | None
    parent_id: str | None = None
    spec: Spec | None = None
    output: Output | None = None
    issue: IssueRef | None = None
    pull_request: PullRequest | None = None
    step: str | None = None
    epoch: int = 0
    roadmap: Roadmap | None = None
    column: Column | None = None
    card_spec: str | None = None
    assignments: tuple[Assignment, ...] = ()
    messages: tuple[Message, ...] = ()
    session_id: str
    project: str
    project_root: str
    checkout: str
    created: str
    updated: str
    pruned: str | None = None

    @property
    def needs_pr(self) -> bool:
        """Whether it can be approved only with `--pr`."""
        return bool(self.issue and self.issue.in_clone and not self.pull_request)


class Run(Struct, frozen=True, kw_only=True):
    """One attempt by one agent at one task. `passed` is the verdict, None until there is one."""

    id: str
    task_id: str
    attempt: int
    agent: str
    driver: str
    status: RunStatus = "running"
    passed: bool | None = None
    summary: str = ""
    questions: tuple[str, ...] = ()
    unmet: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    commit: str | None = None
    usage: Usage = Usage()
    started: str
    ended: str | None = None

    @property
    def awaits_verdict(self) -> bool:
        return self.status == "finished" and self.passed is None


class Approval(Struct, frozen=True, kw_only=True):
    """A person's decision on one action: a run's use of a tool, `roadmap`, `spec` or `land`.

    `detail` is the command or the arguments, and `reasons` why a person is needed. A landing is of
    one `commit`, and its reasons are the holds that it lifted.
    """

    id: str
    task_id: str
    project_root: str
    action: str
    status: ApprovalStatus
    detail: str = ""
    commit: str | None = None
    reasons: tuple[str, ...] = ()
    second_factor: bool = False
    requested: str
    resolved: str | None = None
    by: str | None = None
    note: str = ""


class Quota(Struct, frozen=True):
    """A provider or a login that has run out. `until` is in seconds since 1970."""

    id: str
    until: float
    reason: str


class Position(Struct, frozen=True):
    """The last event that a feed has delivered."""

    id: str
    seq: int


class Trust(Struct, frozen=True):
    """The digests of the project's settings that the user has allowed to apply.

    `hosts` are the egress entries added with `allow`, and `login_hosts` those for runs that hold a
    login.
    """

    project_root: str
    digests: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    login_hosts: tuple[str, ...] = ()
