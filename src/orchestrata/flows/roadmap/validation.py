"""What makes a roadmap fit to run, whoever wrote it."""

import collections
import graphlib
import re

import msgspec
from msgspec.structs import replace

from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Intent
from orchestrata.domain.teams import Roadmap, Step
from orchestrata.flows.cast import Cast
from orchestrata.kernel.tasks import intake

MAX_STEPS = 100


def as_yaml(roadmap: Roadmap) -> str:
    return msgspec.yaml.encode(roadmap).decode()


def validated(roadmap: Roadmap, cast: Cast, checkout: str) -> Roadmap:
    """With each step's agent filled in, so that the user approves who runs it."""
    ids = collections.Counter(step.id for step in roadmap.steps)
    if not 0 < len(roadmap.steps) <= MAX_STEPS:
        raise UsageError(f"A roadmap needs 1 to {MAX_STEPS} steps.")
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise UsageError(f"Two steps have the id `{repeated[0]}`.")
    if unused := roadmap.groups.keys() - {step.group for step in roadmap.steps}:
        raise UsageError(f"No step is in the group `{min(unused)}`.")
    steps = []
    for step in roadmap.steps:
        try:
            _require_links(step, roadmap, list(ids))
            steps.append(_completed(step, roadmap, cast, checkout))
        except UsageError as error:
            raise UsageError(f"In the step `{step.id[:50]}`: {error.cause}", error.cure) from None
    try:
        graphlib.TopologicalSorter(roadmap.needs()).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UsageError(f"The steps form a cycle: {cycle}.", "Remove one dependency.") from None
    return replace(roadmap, steps=tuple(steps))


def _require_links(step: Step, roadmap: Roadmap, ids: list[str]) -> None:
    if not re.fullmatch(r"[\w.-]{1,40}", step.id):
        raise UsageError("An id is at most 40 letters, digits, `_`, `-` and `.`.")
    for needed in step.depends_on:
        if needed not in ids:
            raise UsageError(f"It depends on `{needed}`, which is no step.", suggest(needed, ids))
    if step.group is not None and step.group not in roadmap.groups:
        raise UsageError(f"The group `{step.group}` has no pattern.", "Give it one under `groups`.")
    if step.read_only and step.checks:
        raise UsageError("A read-only step changes nothing, so `checks` cannot apply.")


def _completed(step: Step, roadmap: Roadmap, cast: Cast, checkout: str) -> Step:
    text = intake.checked_text(step.task, "Add a test for leap years")
    allow = intake.checked_allow(step.allow, checkout)
    intake.checked_checks(step.checks)
    agent = cast.require(step.agent) if step.agent else None
    if agent is None and step.role not in (None, "coder"):
        agent = cast.for_role(str(step.role))
    if agent is None and roadmap.pattern_of(step) != "router":
        agent = cast.routed(Intent(text, allow=allow)) or cast.coder()
    return replace(step, task=text, allow=allow, agent=agent)
