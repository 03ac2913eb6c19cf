"""A roadmap as a person writes it, in YAML or JSON. It reads as a settings file does."""

from pathlib import Path
from typing import Any, get_args

from orchestrata.config import document
from orchestrata.config.node import Node
from orchestrata.config.values import Readers, read_fields, shell_commands, switch
from orchestrata.domain.errors import UsageError
from orchestrata.domain.subagents import Pattern
from orchestrata.domain.teams import Roadmap, Step
from orchestrata.flows.roadmap.validation import MAX_STEPS

_MAX_CHARS = 1_000_000


def _texts(node: Node) -> tuple[str, ...]:
    return tuple(item.filled() for item in node.items())


_STEP: Readers = {
    **dict.fromkeys(("id", "task", "role", "agent", "group"), Node.filled),
    **dict.fromkeys(("depends_on", "allow", "accept"), _texts),
    "checks": shell_commands,
    "read_only": switch,
}


def parse(text: str) -> Roadmap:
    """A list alone is the steps."""
    if len(text) > _MAX_CHARS:
        raise UsageError(f"A roadmap may have {_MAX_CHARS:,} characters.", "Shorten its steps.")
    root = document.parse(Path("The roadmap"), text.encode())
    given = {"steps": root} if isinstance(root.value, list) else root.fields(("steps", "groups"))
    steps = given["steps"].items() if "steps" in given else []
    groups: dict[str, Any] = {
        name: node.one_of(get_args(Pattern))
        for name, node in (given["groups"].entries() if "groups" in given else {}).items()
    }
    # One too many is enough to be refused.
    return Roadmap(tuple(map(_step, steps[: MAX_STEPS + 1])), groups)


def _step(node: Node) -> Step:
    fields = read_fields(node, _STEP)
    if not {"id", "task"} <= fields.keys():
        raise node.error("has a step that lacks its `id` or its `task`", "Give it both.")
    return Step(**fields)
