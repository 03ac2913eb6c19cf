"""Symphony's keys, and our extensions to them, as a `Workflow`."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrata.config.node import Node
from orchestrata.config.overlay import key_of
from orchestrata.config.values import switch
from orchestrata.domain.issues import Hooks, TrackerSettings, Workflow
from orchestrata.domain.places import expanded, state_folder
from orchestrata.trackers.workflow.document import Document
from orchestrata.trackers.workflow.values import given, integer, names, plain, resolved, whole

HOOKS = ("after_create", "before_run", "after_run", "before_remove")
# Any other key of `tracker` is the adapter's, as in the older specification.
_TRACKER_KEYS = (
    *("kind", "provider", "required_labels"),
    *("active_states", "terminal_states", "review_state"),
)
_NARROWING = ("required_labels", "active_states", "assignee")
_HUGE = 10**12
_POSITIVE = range(1, _HUGE), "a whole number above zero"
_ANY = range(-_HUGE, _HUGE), "a whole number"
_PORT = range(65536), "a port, from 0 to 65535"


def workflow_of(document: Document, env: Mapping[str, str]) -> Workflow:
    keys = document.keys

    def number(key: str, kind: tuple[range, str] = _POSITIVE) -> int | None:
        section, name = key.split(".")
        node = given(keys.get(section)).get(name)
        return integer(node, env, *kind) if node else None

    def seconds(key: str) -> float | None:
        return None if (milliseconds := number(key)) is None else milliseconds / 1000

    # Both of these bound a silence, so the shorter decides.
    stall = number("codex.stall_timeout_ms", _ANY)
    silences = (300 if stall is None else stall / 1000, seconds("codex.turn_timeout_ms") or 0)
    number("codex.read_timeout_ms")
    hooks = given(keys.get("hooks"))
    scripts = {name: hooks[name].text() for name in HOOKS if name in hooks}
    scripts = {name: script for name, script in scripts.items() if script.strip()}
    pull_requests = keys.get("pull_requests")
    return Workflow(
        path=str(document.path),
        template=document.template,
        template_line=document.template_line,
        tracker=_tracker(document),
        workspace_root=_root(document, env),
        hooks=Hooks(**_without_nones(**scripts, timeout_seconds=seconds("hooks.timeout_ms"))),
        slots_by_state=_by_state(given(keys.get("agent")).get("max_concurrent_agents_by_state")),
        stall_seconds=min((each for each in silences if each > 0), default=None),
        pull_requests=switch(pull_requests) if pull_requests and not pull_requests.null else None,
        port=number("server.port", _PORT),
        **_without_nones(
            poll_seconds=seconds("polling.interval_ms"),
            slots=number("agent.max_concurrent_agents"),
            max_turns=number("agent.max_turns"),
            max_fruitless=number("agent.max_attempts_without_progress"),
            max_backoff_seconds=seconds("agent.max_retry_backoff_ms"),
        ),
    )


def scripts_of(hooks: Hooks) -> dict[str, str]:
    return {name: script for name in HOOKS if (script := getattr(hooks, name))}


def default_root(path: Path | str, env: Mapping[str, str]) -> str:
    return os.path.join(state_folder(env), "issues", key_of(path))


def _without_nones(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _tracker(document: Document) -> TrackerSettings:
    tracker = given(document.keys.get("tracker"))
    if "kind" not in tracker and tracker.keys() & {"project_slug", "repo", "api_key", "token"}:
        raise document.keys["tracker"].error("has no `kind`", "Add one, such as `kind: linear`.")
    flat = {name: node for name, node in tracker.items() if name not in _TRACKER_KEYS}
    provider = flat | given(tracker.get("provider"))
    _refuse_near_misses([*provider.items(), *document.keys.items()])

    def listed(name: str) -> tuple[str, ...]:
        return names(tracker[name]) if name in tracker else ()

    return TrackerSettings(
        kind=tracker["kind"].filled().lower() if "kind" in tracker else "folder",
        folder=str(document.path.parent),
        provider={name: plain(node) for name, node in provider.items()},
        required_labels=tuple(dict.fromkeys(map(str.lower, listed("required_labels")))),
        active_states=tuple(filter(None, listed("active_states"))),
        terminal_states=tuple(filter(None, listed("terminal_states"))),
        review_state=tracker["review_state"].filled() if "review_state" in tracker else None,
    )


def _refuse_near_misses(keys: list[tuple[str, Node]]) -> None:
    """Unknown keys are ignored, but without one of these, too many issues would start."""
    for name, node in keys:
        for meant in difflib.get_close_matches(name.lower(), _NARROWING, 1, 0.85):
            if name != "assignee":
                raise node.error("would be ignored", f"Write it as `{meant}`, under `tracker`.")


def _root(document: Document, env: Mapping[str, str]) -> str:
    """Conduit's `workspace` is the path of the repository, and no root."""
    workspace = document.keys.get("workspace")
    node = given(workspace).get("root") if workspace and isinstance(workspace.value, dict) else None
    if not (node and (root := resolved(node, env))):
        return default_root(document.path, env)
    return os.path.abspath(document.path.parent / expanded(root, env))


def _by_state(node: Node | None) -> dict[str, int]:
    counts = {
        state.strip().lower(): whole(each.value) if isinstance(each.value, str) else None
        for state, each in given(node).items()
    }
    return {state: count for state, count in counts.items() if state and count and count > 0}
