"""Roadmaps and the board's cards."""

from typing import Literal, get_args

from msgspec import Struct, field

from orchestrata.domain.subagents import Pattern

FlowKind = Literal[Pattern, "auto", "roadmap", "council", "build"]
Column = Literal[
    "ideas",
    "brainstorming",
    "spec_review",
    "ready_for_build",
    "in_dev",
    "in_review",
    "human_review",
    "done",
]
COLUMNS: tuple[Column, ...] = get_args(Column)
CardRole = Literal["brainstormer", "coder", "reviewer", "moderator"]


class Step(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """With no `agent`, its `role` or a routing rule picks one. `checks` add to the task's."""

    id: str
    task: str
    depends_on: tuple[str, ...] = ()
    role: str | None = None
    agent: str | None = None
    allow: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    group: str | None = None
    read_only: bool = False


class Roadmap(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    steps: tuple[Step, ...]
    groups: dict[str, Pattern] = field(default_factory=dict)

    def pattern_of(self, step: Step) -> Pattern:
        return self.groups.get(step.group or "", "subagent")

    def needs(self) -> dict[str, tuple[str, ...]]:
        """What each step waits for. In a pipeline, that includes the group's step before it."""
        needs: dict[str, tuple[str, ...]] = {}
        last: dict[str | None, tuple[str, ...]] = {}
        for step in self.steps:
            before = last.get(step.group, ()) if self.pattern_of(step) == "pipeline" else ()
            needs[step.id] = tuple(dict.fromkeys((*step.depends_on, *before)))
            last[step.group] = (step.id,)
        return needs


def key_of(step_id: str) -> str:
    """The `Task.step` of the child that does it. Further children add a slash and more."""
    return f"step:{step_id}"


def is_of(step_id: str, key: str | None) -> bool:
    """Whether a child with this `Task.step` works on the roadmap's step."""
    return key is not None and key.partition("/")[0] == key_of(step_id)


class Assignment(Struct, frozen=True):
    agent: str
    role: CardRole


class Message(Struct, frozen=True):
    """Something said on a card, by an agent or by `user`. `about` names the occasion."""

    author: str
    about: str
    text: str
