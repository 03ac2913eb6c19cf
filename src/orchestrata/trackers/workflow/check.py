"""Validating a workflow file. It uses no network, runs nothing and trusts nothing."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.overlay import checkout_holding, located
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.registry import kind_named
from orchestrata.trackers.workflow.differences import differences, ignored
from orchestrata.trackers.workflow.document import read_texts
from orchestrata.trackers.workflow.draft import (
    Draft,
    draft_of,
    keep_token_out,
    tracker_of,
)
from orchestrata.trackers.workflow.errors import WorkflowError
from orchestrata.trackers.workflow.needs import Need, hosts_of, tools_of
from orchestrata.trackers.workflow.project import once_trusted
from orchestrata.trackers.workflow.template import require_known_names
from orchestrata.trackers.workflow.values import given


class Report(Struct, frozen=True, kw_only=True):
    """`agents` has the model of each one that the file names."""

    file: str
    tracker: str
    active_states: tuple[str, ...]
    terminal_states: tuple[str, ...]
    agents: dict[str, str | None]
    default_agent: str | None
    differences: list[str]
    hosts: list[Need]
    tools: list[Need]
    notes: list[str]


def check(path: Path, env: Mapping[str, str]) -> Report:
    path = located(path)
    texts = read_texts(path)
    draft = draft_of(texts, once_trusted(checkout_holding(path), env), env)
    tracker, notes = _tracker(draft, env)
    asyncio.run(tracker.close())
    keep_token_out(draft, tracker)
    require_known_names(draft.workflow)
    if not draft.workflow.template:
        notes.append("There is no prompt, so an agent gets the issue's title and description.")
    agents = list(given(draft.layer.entries().get("agents")))
    return Report(
        file=str(path),
        tracker=draft.workflow.tracker.kind,
        active_states=tracker.active_states,
        terminal_states=tracker.terminal_states,
        agents={name: draft.settings.agents[name].model for name in agents},
        default_agent=draft.settings.default_agent,
        differences=list(differences(draft)),
        hosts=hosts_of(draft),
        tools=tools_of(draft, agents, env),
        notes=[*notes, *ignored(draft)],
    )


def _tracker(draft: Draft, env: Mapping[str, str]) -> tuple[Tracker, list[str]]:
    """Without a token, a stand-in lets the adapter check its other settings."""
    try:
        return tracker_of(draft, env), []
    except WorkflowError as error:
        if error.code != "missing_tracker_secret":
            raise
        settings = draft.workflow.tracker
        provider = settings.provider | {str(kind_named(settings.kind).secret): "absent"}
        workflow = replace(draft.workflow, tracker=replace(settings, provider=provider))
        return tracker_of(replace(draft, workflow=workflow), env), [str(error)]
