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
    """The issue that a task is for. `workflow` is the file's path.

    `in_clone` says that a hook cloned the task's checkout, so its work leaves by a pull request.
    """

    workflow: str
    tracker: str
    id: str
    identifier: str
    title: str
    url: str | None = None
    in_clone: bool = False


class Claim(Struct, kw_only=True):
    """All that a workflow must remember of an issue across a restart."""

    id: str
    workflow: str
    issue_source: str  # the repository or folder, outside which the issue's id means nothing
    issue: IssueRef
    state: str  # where the issue was last seen, or where we moved it
    since: str  # replies from before this time have all been dealt with
    moved_to: str = ""  # our latest move
    is_moving: bool = False  # until we know that this move was made
    unmoved: str = ""  # the key of an outcome whose move the tracker refused
    task_id: str | None = None
    seen: str = ""  # a digest of the issue's text as it stood
    ordered: str = ""  # a digest of the text that the agent was given
    attempt: int = 0  # how often it has been started: the prompt's `attempt`
    turns: int = 0  # the same, since a person last acted
    failures: int = 0  # in a row, which sets the pause before a retry
    fruitless: int = 0  # failures in a row that changed no file
    due: float | None = None  # when to start it again, in seconds since 1970
    error: str | None = None
    reported: str = ""  # the key of the last outcome or question that was dealt with
    commit: str | None = None  # the task's work at that outcome
    heard: tuple[str, ...] = ()  # the ids of the replies that have been taken in
    asked: str = ""  # the key of the latest question
    before_question: tuple[str, ...] = ()  # replies that came too early to answer it
    answered: int = 0
    untold: str = ""  # what people have said or done, and the agent has yet to hear
    paused: bool = False  # we stopped the task, and so may start it again
    held: bool = False  # it could not be started
    wanted_state: str | None = None  # the move that the agent asked for, until the gate passes
    wanted_pull_request: tuple[str, str] | None = None  # its title and body, likewise
    released: bool = False
