"""The parts of GitHub's replies that we read. An account that was deleted is None."""

from typing import Literal

from msgspec import Raw, Struct, field


class Account(Struct, frozen=True):
    login: str
    type: str = "User"


class Repo(Struct, frozen=True):
    id: int
    full_name: str
    private: bool
    visibility: str | None = None


class Permission(Struct, frozen=True):
    """GitHub gives the role maintain as `write`, and triage as `read`."""

    permission: str


class Comment(Struct, frozen=True):
    id: int
    created_at: str
    user: Account | None = None
    body: str | None = None


class Review(Struct, frozen=True):
    id: int
    state: str
    user: Account | None = None
    body: str | None = None


class LineComment(Struct, frozen=True):
    id: int
    path: str
    user: Account | None = None
    body: str | None = None
    diff_hunk: str = ""
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None


class Side(Struct, frozen=True):
    ref: str


class Pull(Struct, frozen=True):
    number: int
    html_url: str
    state: Literal["open", "closed"]
    title: str
    head: Side
    body: str | None = None
    merged_at: str | None = None


class Output(Struct, frozen=True):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class App(Struct, frozen=True):
    slug: str | None = None


class CheckRun(Struct, frozen=True):
    id: int
    name: str
    conclusion: str | None = None
    output: Output = Output()
    app: App | None = None


class CheckRuns(Struct, frozen=True):
    check_runs: list[CheckRun]


class Status(Struct, frozen=True):
    id: int
    context: str
    state: str
    description: str | None = None


class Statuses(Struct, frozen=True):
    statuses: list[Status]


class QueryError(Struct, frozen=True):
    message: str
    type: str | None = None


class Answer(Struct, frozen=True):
    data: Raw = Raw(b"null")
    errors: list[QueryError] = field(default_factory=list)
