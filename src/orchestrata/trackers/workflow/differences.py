"""What a workflow will do here that it would not under Symphony or Conduit."""

import difflib
import re
from collections.abc import Iterator

from orchestrata.config.node import Node, harmless
from orchestrata.config.units import format_duration
from orchestrata.trackers.workflow.draft import Draft
from orchestrata.trackers.workflow.keys import HOOKS, scripts_of
from orchestrata.trackers.workflow.layer import OUR_KEYS
from orchestrata.trackers.workflow.values import given

_POLICIES = ("approval_policy", "thread_sandbox", "turn_sandbox_policy")
_SECTIONS = {
    "polling": ("interval_ms",),
    "workspace": ("root",),
    "hooks": (*HOOKS, "timeout_ms"),
    "agent": (
        *("max_concurrent_agents", "max_concurrent_agents_by_state", "max_turns"),
        *("max_retry_backoff_ms", "max_attempts_without_progress"),
    ),
    "codex": ("command", "turn_timeout_ms", "stall_timeout_ms", *_POLICIES),
    "server": ("port",),
    "security": ("egress_allowlist", "max_memory_bytes", "workspace_writable"),
    "memory": ("kind",),
    "worker": ("ssh_hosts",),
}
_TOP = (*_SECTIONS, *OUR_KEYS, "tracker", "agents", "egress_allowlist", "pull_requests")
_WHY_IGNORED = {
    "workspace": "Tasks start from the repository that holds this file.",
    "assignee": "Linear takes it as `tracker.provider.assignee`.",
    "codex.read_timeout_ms": "The driver has its own limit on a handshake.",
    "server.host": "The API listens on loopback.",
    "security.redact_secrets": "Secrets are always redacted.",
    "security.max_cpu_secs": "`limits.timeout` bounds a run.",
    "memory.path": "Memory is kept in the ledger.",
}


def differences(draft: Draft) -> Iterator[str]:
    workflow, limits, keys = draft.workflow, draft.limits, draft.document.keys
    policies = [f"`codex.{name}`" for name in _POLICIES if name in given(keys.get("codex"))]
    yield "Every agent runs in Orchestrata's sandbox, without your keys or the tracker's token." + (
        f" That replaces {', '.join(policies)}." if policies else ""
    )
    hosts = ", ".join(draft.settings.sandbox.egress)
    listed = f", {hosts}," if hosts else ""
    yield f"An agent reaches its model{listed} and no other host until you `orchestrata allow` it."
    if hosts:
        yield "On a subscription's login, it reaches only hosts allowed with `--with-login`."
    if "after_create" in (scripts := scripts_of(workflow.hooks)):
        yield "`after_create` runs on this machine, before any agent has written to its folder."
    if later := [f"`{name}`" for name in scripts if name != "after_create"]:
        yield (
            "A hook in a folder that an agent has written runs in the sandbox, with that agent's "
            f"network: {', '.join(later)}."
        )
    yield (
        f"Attempts are capped. A task gets {limits.attempts} to pass the gate, each of at most "
        f"{format_duration(limits.timeout)}, and ${limits.usd:g} in all. An issue is held after "
        f"{workflow.max_fruitless} without progress."
    )
    if limits.concurrency < workflow.slots:
        yield f"Your `limits.concurrency` lets only {limits.concurrency} agents run at once."
    named = draft.settings.checks
    checks = "those that are found in the project" if named is None else "; ".join(named) or "none"
    yield f"Work counts only once the gate has passed it. Its checks: {checks}."
    yield (
        "The agent cannot push, merge or create issues. It can move its issue to review only "
        "once the gate has passed."
    )
    by_hand = "take the work with `orchestrata approve`"
    if "after_create" in scripts:
        by_hand += ", which needs `--pr` if `after_create` makes a clone"
    yield {
        True: "Orchestrata pushes the judged commit and opens the pull request.",
        None: "If the agent asks, Orchestrata pushes the judged commit and opens the pull request.",
        False: f"No pull request is opened by itself: {by_hand}.",
    }[workflow.pull_requests]
    if re.search(r"\bgh (pr|api|issue)\b|\bgit push\b", workflow.template):
        yield "The prompt mentions `gh` or `git push`, which have no credentials in the sandbox."
    if (ssh := _entries(keys.get("worker")).get("ssh_hosts")) and ssh.value:
        yield "SSH workers are not supported: every agent runs on this machine."
    flags = [flag for agent in draft.settings.agents.values() for flag in agent.flags]
    if any(re.search(r"\bmodel_providers?\b", flag) for flag in flags):
        yield "Codex's own `model_provider` is out of reach. Define it under `providers` instead."


def ignored(draft: Draft) -> Iterator[str]:
    """The specification has unknown keys ignored, which would also hide a misspelt one."""
    for name, node in draft.document.keys.items():
        if name not in _TOP or (name == "workspace" and isinstance(node.value, str) and node.value):
            yield _ignored(node, name, _TOP)
        elif name in _SECTIONS:
            for key, each in _entries(node).items():
                if key not in _SECTIONS[name]:
                    yield _ignored(each, f"{name}.{key}", _SECTIONS[name])
    yield from dropped_limits(draft)


def dropped_limits(draft: Draft) -> Iterator[str]:
    """The specification drops these too, though whoever writes 0 means fewer agents, not more."""
    key = "max_concurrent_agents_by_state"
    for state, node in given(_entries(draft.document.keys.get("agent")).get(key)).items():
        if state.strip().lower() not in draft.workflow.slots_by_state:
            yield (
                f"{node.file.name}, line {node.line}: `agent.{key}.{harmless(state)}` is ignored, "
                "so that state has no limit of its own. Write a whole number above zero, or, to "
                "run nothing there, take it out of the active states."
            )


def _entries(node: Node | None) -> dict[str, Node]:
    return node.value if node and isinstance(node.value, dict) else {}


def _ignored(node: Node, key: str, known: tuple[str, ...]) -> str:
    near = difflib.get_close_matches(key.rpartition(".")[2], known, n=1, cutoff=0.8)
    why = _WHY_IGNORED.get(key) or (f"Did you mean `{near[0]}`?" if near else "")
    return f"{node.file.name}, line {node.line}: `{node.key}` is ignored. {why}".rstrip()
