"""One version of a workflow, read and checked, whether or not it is trusted."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.config.layer import read_layer
from orchestrata.config.limits import lowered
from orchestrata.config.load import Configuration, limits_for, overlaid
from orchestrata.config.node import Node, harmless
from orchestrata.config.overlay import Overlay
from orchestrata.config.settings import Limits, Settings
from orchestrata.config.spelling import suggest
from orchestrata.config.trust import Power
from orchestrata.domain.issues import TrackerError, Workflow
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.registry import tracker_for
from orchestrata.trackers.workflow.document import Document, document_of
from orchestrata.trackers.workflow.errors import INVALID, WorkflowError, named_as
from orchestrata.trackers.workflow.keys import workflow_of
from orchestrata.trackers.workflow.layer import layer_of
from orchestrata.trackers.workflow.powers import powers_of
from orchestrata.trackers.workflow.values import given


class Draft(Struct, frozen=True):
    """`settings` are a task's, with the `layer` applied. `limits` are its default agent's."""

    document: Document
    workflow: Workflow
    layer: Node
    settings: Settings
    limits: Limits
    powers: tuple[Power, ...]


def draft_of(texts: dict[Path, str], below: Configuration, env: Mapping[str, str]) -> Draft:
    document = document_of(texts)
    with named_as(INVALID):
        workflow, layer = workflow_of(document, env), layer_of(document, env)
        own = read_layer(layer, below.settings)
        configuration = overlaid(below, overlay_of(workflow, layer))
        settings = configuration.settings
        waiting = [power.key for power in below.withheld]
        for each in own:
            if each.key == "default_agent":
                _require("agents", each.value, each.node, settings, waiting)
            elif each.section == "agents" and "provider" in each.given:
                _require("providers", each.value.provider, each.node, settings, waiting)
    powers = powers_of(workflow, own, below.settings, env)
    agent = settings.agents.get(settings.default_agent or "")
    limits = lowered(limits_for(agent, configuration), agent.limits) if agent else settings.limits
    return Draft(document, workflow, layer, settings, limits, powers)


def overlay_of(workflow: Workflow, layer: Node) -> Overlay:
    return Overlay(workflow.path, layer, workflow.max_turns, workflow.slots)


def tracker_of(draft: Draft, env: Mapping[str, str]) -> Tracker:
    """Raises the adapter's objection to its settings, with their place in the file."""
    block = draft.document.keys.get("tracker") or draft.layer
    try:
        return tracker_for(draft.workflow.tracker, env)
    except TrackerError as error:
        cause = error.cause.removeprefix(f"{error.code}: ")
        nodes = given(block) | given(given(block).get("provider"))
        name = "kind" if error.code == "unsupported_tracker_kind" else None
        named = (n for key, n in nodes.items() if key == name or f"{key}`" in cause)
        line = next(named, block).line
        raise WorkflowError(error.code, f"{block.file}, line {line}: {cause}", error.cure) from None


def keep_token_out(draft: Draft, tracker: Tracker) -> None:
    for name in draft.settings.sandbox.env:
        if name in tracker.secrets:
            place = draft.document.keys.get("sandbox") or draft.layer
            raise WorkflowError(
                INVALID,
                f"{place.file}, line {place.line}: `sandbox.env`, here or in your other settings, "
                f"names {name}, which holds the tracker's token.",
                "Remove it: the agent reaches the tracker through a tool.",
            )


def _require(section: str, name: str, node: Node, settings: Settings, waiting: list[str]) -> None:
    known = getattr(settings, section)
    if name not in known and f"{section}.{name}" not in waiting:
        raise node.error(f"names `{harmless(name)}`, which is not defined", suggest(name, known))
