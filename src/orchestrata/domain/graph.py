"""The knowledge graph, and the history of a file: requests and results."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from orchestrata.domain.records import Status
from orchestrata.domain.requests import OneTask, Params

Label = Literal["Project", "Session", "Intent", "Artifact", "Run", "Agent", "Verdict"]
Relation = Literal[
    "HAS_SESSION", "HAS_INTENT", "PRODUCED", "DELEGATED", "HAS_RUN", "RUN_BY", "HAS_VERDICT"
]
Outcome = Literal["passed", "held", "refused"]
TypedPath = Annotated[str, Meta(min_length=1, max_length=4096)]


class Why(Params, frozen=True):
    """A file or a folder. A relative one starts at `cwd`, or else at the repository's root."""

    path: TypedPath
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10
    cwd: str | None = None


class Whole(Struct, frozen=True):
    """The task at the top of a delegation or a team."""

    task: str
    title: str
    status: Status


class Change(Struct, frozen=True, kw_only=True):
    """What one task did to a path.

    `text` is the start of the request, if it says more than the title, and `responses` what the
    user said later. `verdict` is the gate's on `commit`, if it has given one. `paths` are the first
    of the `path_count` that match. `landed` says that the change reached the user's checkout or was
    merged, which a child's does only with the task that it is `part_of`.
    """

    task: str
    title: str
    text: str
    responses: tuple[str, ...]
    summary: str
    agent: str
    status: Status
    landed: bool
    verdict: Outcome | None
    verified: bool
    reasons: tuple[str, ...]
    checks: dict[str, bool]
    commit: str | None
    paths: tuple[str, ...]
    path_count: int
    part_of: Whole | None
    issue: str | None
    pull_request: str | None
    changed: str


class History(Struct, frozen=True):
    """The latest of `total` changes first. `path` starts at the repository's root, which is `.`.

    With no change and no such file, `similar` has paths of that name which tasks did change.
    """

    path: str
    total: int
    changes: tuple[Change, ...]
    similar: tuple[str, ...] = ()


class Around(OneTask, frozen=True):
    """The tasks that changed `path`; or a task, its family and others that changed its files.

    With neither, it is the session's current task. `limit` bounds the tasks.
    """

    path: TypedPath | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 12


class Node(Struct, frozen=True):
    """No two share an `id`. An `Intent`'s is its task's. `name` is what to draw on it."""

    id: str
    label: Label
    name: str
    properties: dict[str, Any] = field(default_factory=dict)


class Edge(Struct, frozen=True):
    source: str
    type: Relation
    target: str


class Neighbourhood(Struct, frozen=True):
    """`centre` has the ids of the nodes asked for. It is `truncated` if some were left out."""

    centre: tuple[str, ...]
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    truncated: bool


class Query(Params, frozen=True):
    """One statement that only reads. `timeout` is in seconds, from when the graph is current."""

    cypher: Annotated[str, Meta(min_length=1, max_length=100_000)]
    parameters: dict[str, Any] = field(default_factory=dict)
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 30


class Table(Struct, frozen=True):
    columns: list[str]
    rows: list[list[Any]]


class Rebuilt(Struct, frozen=True):
    """`store` is `embedded`, or the server's URL."""

    store: str
    tasks: int
