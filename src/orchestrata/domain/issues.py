"""A tracker's issues, and the workflow that turns them into tasks."""

from typing import Any

from msgspec import Struct, field

from orchestrata.domain.errors import OrchestrataError


class Blocker(Struct, frozen=True):
    id: str | None
    identifier: str | None
    state: str | None


class Issue(Struct, frozen=True, kw_only=True):
    """`id` is opaque, and `identifier` is what people call it. Labels are in lower case."""

    id: str
    identifier: str
    title: str
    state: str
    dispatchable: bool = True
    description: str | None = None
    priority: int | None = None
    labels: tuple[str, ...] = ()
    blocked_by: tuple[Blocker, ...] = ()
    branch_name: str | None = None
    url: str | None = None
    assignee_id: str | None = None
    native_ref: dict[str, Any] | None = None
    created_at: str | None = None
    updated_at: str | None = None


class Reply(Struct, frozen=True):
    """A comment from someone who may give orders."""

    id: str
    issue_id: str
    author: str
    text: str
    created_at: str


class TrackerError(OrchestrataError):
    """`code` is the specification's name for it. `retry_at` is in seconds since 1970."""

    def __init__(
        self, code: str, cause: str, cure: str = "", retry_at: float | None = None
    ) -> None:
        super().__init__(f"{code}: {cause}", cure)
        self.code = code
        self.retry_at = retry_at


class TrackerSettings(Struct, frozen=True, kw_only=True):
    """`provider` has the adapter's own keys, with each `$VAR` as it was written.

    Empty states mean the adapter's defaults. A relative path starts at `folder`.
    """

    kind: str
    folder: str
    provider: dict[str, Any] = field(default_factory=dict)
    required_labels: tuple[str, ...] = ()
    active_states: tuple[str, ...] = ()
    terminal_states: tuple[str, ...] = ()
    review_state: str | None = None


class Hooks(Struct, frozen=True):
    after_create: str | None = None
    before_run: str | None = None
    after_run: str | None = None
    before_remove: str | None = None
    timeout_seconds: float = 60


class Workflow(Struct, frozen=True, kw_only=True):
    """A workflow file as it applies. The keys of `slots_by_state` are in lower case.

    `pull_requests` of None means that one is opened if the agent asks for it.
    """

    path: str
    template: str
    template_line: int = 1
    tracker: TrackerSettings
    workspace_root: str
    hooks: Hooks = Hooks()
    poll_seconds: float = 30
    slots: int = 10
    slots_by_state: dict[str, int] = field(default_factory=dict)
    max_turns: int = 20
    max_fruitless: int = 3
    max_backoff_seconds: float = 300
    stall_seconds: float | None = 300
    pull_requests: bool | None = None
    port: int | None = None


class IssueRef(Struct, frozen=True):
    """The issue that a task is for. `workflow` is the file's path."""

    workflow: str
    tracker: str
    id: str
    identifier: str
    title: str
    url: str | None = None


class Claim(Struct, kw_only=True):
    """All that a workflow must remember of an issue across a restart.

    `issue_source` names the tracker, outside which the issue's id means nothing.
    `state` is the one that the issue was last seen in, or that we moved it to. `moved_to` is our
    latest move, which `is_moving` until we know that it was made.
    `seen` and `ordered` are digests of its text: as it stood, and as it was given to the agent.
    `due` is when to try again, in seconds since 1970. `reported` names the last outcome dealt
    with, and `commit` the work at that time. `heard` holds the replies that have been taken in, of
    those since `since`, and `untold` the news that the agent has yet to get. A reply from
    `before_question` does not answer what was `asked`. `paused` says that we stopped the task, and
    so may start it again, and `held` that it could not be started. The agent's wishes wait in
    `wanted_state` and `wanted_pull_request` for the gate.
    """

    id: str
    workflow: str
    issue_source: str
    issue: IssueRef
    state: str
    since: str
    moved_to: str = ""
    is_moving: bool = False
    task_id: str | None = None
    seen: str = ""
    ordered: str = ""
    attempt: int = 0
    turns: int = 0
    failures: int = 0
    fruitless: int = 0
    due: float | None = None
    error: str | None = None
    reported: str = ""
    commit: str | None = None
    heard: tuple[str, ...] = ()
    asked: str = ""
    before_question: tuple[str, ...] = ()
    answered: int = 0
    untold: str = ""
    paused: bool = False
    held: bool = False
    wanted_state: str | None = None
    wanted_pull_request: tuple[str, str] | None = None
    released: bool = False
