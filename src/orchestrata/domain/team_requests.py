"""The parameters and results of the RPC methods on roadmaps and the board."""

from msgspec import Struct, field

from orchestrata.domain.records import Status, Task
from orchestrata.domain.requests import Intent, OneTask, Params
from orchestrata.domain.subagents import Output
from orchestrata.domain.teams import CardRole, Column


class Plan(Params, frozen=True):
    """`steps` is a roadmap as YAML or JSON. With none, a planner writes one."""

    intent: Intent
    steps: str | None = None


class GetRoadmap(OneTask, frozen=True):
    to_edit: bool = False


class EditRoadmap(OneTask, frozen=True):
    """With `replaces`, the `source` that was edited, it is refused if that is no longer so."""

    steps: str = ""
    replaces: str | None = None


class Part(Struct, frozen=True):
    """A child of a team's task. `step` is its place in the work."""

    id: str
    step: str
    agent: str
    title: str
    status: Status
    reasons: tuple[str, ...]
    output: Output | None


class Progress(Struct, frozen=True):
    """`source` is the roadmap as YAML, to edit. It is given only while that awaits approval."""

    task: Task
    parts: list[Part]
    source: str | None


class EditCard(OneTask, frozen=True):
    spec: str = ""


class MoveCard(OneTask, frozen=True):
    column: Column = "ideas"


class Assign(OneTask, frozen=True):
    agent: str = ""
    role: CardRole = "coder"
    remove: bool = False


class Remark(OneTask, frozen=True):
    message: str = ""


class AcceptCard(Remark, frozen=True):
    commit: str | None = None


class StartCard(OneTask, frozen=True):
    checks: tuple[str, ...] | None = None
    limits: dict[str, str] = field(default_factory=dict)
