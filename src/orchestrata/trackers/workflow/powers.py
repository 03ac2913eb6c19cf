"""Which of a workflow's values give it power, and what applies while one waits for trust."""

import hashlib
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from orchestrata.config.layer import Setting
from orchestrata.config.settings import Settings
from orchestrata.config.trust import Power, power_of
from orchestrata.config.variables import variable_of
from orchestrata.domain.issues import TrackerSettings, Workflow
from orchestrata.domain.text import visible
from orchestrata.redaction.names import looks_secret
from orchestrata.trackers.workflow.keys import default_root, scripts_of
from orchestrata.trackers.workflow.values import plain

_FIELDS = {
    "tracker": "tracker",
    "workspace.root": "workspace_root",
    "hooks": "hooks",
    "pull_requests": "pull_requests",
    "server.port": "port",
}


def powers_of(
    workflow: Workflow, settings: list[Setting], below: Settings, env: Mapping[str, str]
) -> tuple[Power, ...]:
    """A digest holds for this file alone."""
    found = [*_of_workflow(workflow, env), *_of_settings(settings, below, Path(workflow.path))]
    return tuple(
        Power(key, shown, _digest(workflow.path, key, value)) for key, shown, value in found
    )


def holding_back(new: Workflow, old: Workflow, keys: Collection[str]) -> Workflow:
    """The new workflow, with the old one's values for those keys."""
    fields = {field: getattr(old, field) for key, field in _FIELDS.items() if key in keys}
    return replace(new, **fields)


def is_task_setting(key: str) -> bool:
    return key not in _FIELDS


def _digest(*value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def _of_workflow(workflow: Workflow, env: Mapping[str, str]) -> Iterator[tuple[str, str, object]]:
    tracker = workflow.tracker
    yield "tracker", visible(_describe_tracker(tracker)), (tracker.kind, tracker.provider)
    if (root := workflow.workspace_root) != default_root(workflow.path, env):
        yield "workspace.root", visible(f"makes and removes folders in {root}"), root
    # To take away a hook or a check may take away a guard, so having none needs trust too.
    scripts = scripts_of(workflow.hooks)
    yield "hooks", "".join(map(_quoted, scripts, scripts.values())) or "none", scripts
    if workflow.pull_requests is not False:
        when = "for each issue" if workflow.pull_requests else "when an agent asks"
        shown = f"pushes a branch and opens a pull request {when}"
        yield "pull_requests", shown, workflow.pull_requests
    if workflow.port is not None:
        yield "server.port", f"listens on port {workflow.port}", workflow.port


def _of_settings(
    settings: list[Setting], below: Settings, path: Path
) -> Iterator[tuple[str, str, object]]:
    """Beyond what needs trust in a project's file, every command does."""
    if not any(setting.key == "checks" for setting in settings):
        yield "checks", "those of any task", None
    for setting in settings:
        power = power_of(setting, below, path.parent)
        shown = power.value if power else ""
        if setting.key == "checks":
            shown = visible("; ".join(setting.value)) or "none"
        elif setting.section == "agents" and "command" in setting.given:
            line = visible(shlex.join(setting.value.command))
            shown = shown if shown.startswith(line) else f"{line}; {shown}".removesuffix("; ")
        if shown:
            yield setting.key, shown, plain(setting.node)


def _quoted(name: str, script: str) -> str:
    lines = script.strip("\n").split("\n")
    return f"\n    {name}:" + "".join(f"\n    | {visible(line)}" for line in lines)


def _describe_tracker(tracker: TrackerSettings) -> str:
    parts = [f"{name} {_masked(name, str(value))}" for name, value in tracker.provider.items()]
    return ", ".join([f"takes its orders from {tracker.kind}", *parts])


def _masked(name: str, value: str) -> str:
    if looks_secret(name.upper()) and not variable_of(value):
        return "********"
    return value
