"""Which of a project's settings give it power, and so apply only once the user trusts them."""

import hashlib
import math
import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from orchestrata.config.fleet_values import without_password
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.layer import Setting
from orchestrata.config.settings import Agent, Notify, Provider, Role, Settings
from orchestrata.config.tools import TOOLS
from orchestrata.config.units import format_duration, format_size
from orchestrata.domain.text import visible

_ALWAYS_VISIBLE = ("/usr", "/bin")
_ANY = Agent("command")
# Each from the least power to the most.
_STAGES = ("retired", "development", "staging", "production")
_CONTEXTS = ("isolated", "fork", "shared")
_LIMIT_FORMATS: dict[str, Callable[[Any], str]] = {
    "timeout": format_duration,
    "wait": format_duration,
    "memory": format_size,
    "disk": format_size,
    "usd": "${:,.2f}".format,
    "usd_per_day": "${:,.2f}".format,
    "usd_per_run": "${:,.2f}".format,
}


class Power(Struct, frozen=True):
    """`value` is for reading, with any literal key masked; `digest` pins the exact value."""

    key: str
    value: str
    digest: str


def is_restricted(name: str, settings: Settings) -> bool:
    return any(_loosened(settings.agents[name], _ANY, settings))


def power_of(setting: Setting, below: Settings, checkout: Path) -> Power | None:
    shown = _describe(setting, below, checkout)
    if shown is None:
        return None
    digest = hashlib.sha256(msgspec.json.encode([setting.key, setting.value])).hexdigest()
    # A control character could otherwise redraw the prompt that asks for trust.
    return Power(setting.key, visible(shown), digest)


def _describe(setting: Setting, below: Settings, checkout: Path) -> str | None:
    """The setting in words, or None if it needs no trust."""
    value = setting.value
    match setting.section:
        case "providers":
            return _describe_provider(value)
        case "roles" if "free_only" in setting.given and not value.free_only:
            return "may call paid models"
        case "notify":
            return _describe_notify(value)
        case "redis":
            return f"sends the fleet's tasks to {without_password(value.url)}"
        case "fleet":
            return "gives code to the workers that hold its secret, and takes theirs"
        case "sandbox":
            return ", ".join(value)
        case "setup" if value:
            return "with the public network, " + "; ".join(value)
        case "limits" if value > getattr(below.limits, setting.name):
            return _LIMIT_FORMATS.get(setting.name, "{:,}".format)(value)
        case "agents":
            return _describe_agent(setting, below, checkout)
        case "default_agent":
            return _describe_default(value, below)
        case "routing":
            agents = dict.fromkeys(rule.agent for rule in value)
            return "; ".join(filter(None, (_describe_default(a, below) for a in agents))) or None
    return None


def _describe_agent(setting: Setting, below: Settings, checkout: Path) -> str | None:
    agent = setting.value
    parts = list(_loosened(below.agents.get(setting.name) or Agent(agent.kind), agent, below))
    # A team hands work to any agent that is configured.
    own = below.agents.get(below.default_agent or "")
    if own and below.agents.get(setting.name) in (None, Agent(agent.kind)):
        parts = [*dict.fromkeys([*parts, *_loosened(own, agent, below)])]
    if "command" in setting.given and any(_reaches_out(each, checkout) for each in agent.command):
        parts.insert(0, shlex.join(agent.command))
    if agent.kind == "fleet":
        worker = f"the worker {agent.target}" if agent.target else "any worker"
        parts.append(f"runs the {agent.agent or 'default'} agent of {worker}")
    if agent.kind == "irc":
        member = agent.account or agent.target or setting.name
        parts.append(f"sends tasks to your IRC channel, and takes changes from {member}")
    if "flags" in setting.given:
        parts.append(f"the flags {shlex.join(agent.flags)}")
    return "; ".join(parts) or None


def _describe_default(name: str, below: Settings) -> str | None:
    """What the project's default agent may do that the user's may not, if anything.

    An agent that only the project defines counts as unrestricted. If the user has no default, it
    is compared with every harness.
    """
    for usual in [below.default_agent] if below.default_agent else HARNESSES:
        own = below.agents.get(usual)
        if own and (parts := "; ".join(_loosened(own, below.agents.get(name, _ANY), below))):
            return f"{name}, which unlike your {usual} may have {parts}"
    return None


def _loosened(below: Agent, agent: Agent, settings: Settings) -> Iterator[str]:
    """Each way in which `agent` may do more than `below`.

    It compares values, and not what the file wrote, since a new `kind` resets them all.
    """
    if agent.trust > below.trust:
        yield f"trust {agent.trust}"
    had, has = (TOOLS if each.tools is None else each.tools for each in (below, agent))
    if added := [tool for tool in has if tool not in had]:
        yield f"the tools {', '.join(added)}"
    if agent.namespace != below.namespace:
        yield f"namespace {agent.namespace}"
    if _STAGES.index(agent.stage) > _STAGES.index(below.stage):
        yield f"stage {agent.stage}"
    if _CONTEXTS.index(agent.context) > _CONTEXTS.index(below.context):
        yield f"context {agent.context}"
    for name, cap in below.limits.items():
        if agent.limits.get(name, math.inf) > cap:
            yield f"a higher limit on {name}"
    was_free, is_free = (settings.roles.get(a.role or "", Role()).free_only for a in (below, agent))
    if was_free and not (is_free and agent.degrade_to in (None, below.degrade_to)):
        yield "paid models"
    if agent.fallback not in (None, below.fallback) and any(_loosened(below, _ANY, settings)):
        yield f"a fallback to {agent.fallback}, which may be less restricted"


def _describe_notify(notify: Notify) -> str:
    """Of a webhook it shows only the host, since the path is a secret."""
    parts = [f"runs `{shlex.join(notify.command)}` on this machine"] if notify.command else []
    if hook := notify.webhook:
        parts.append(f"sends tasks' results to {urlsplit(hook).hostname or hook}")
    return ", ".join(parts) or "is switched off"


def _describe_provider(provider: Provider) -> str:
    parts = [f"{provider.api} API at {provider.base_url}"]
    if provider.api_key:
        parts.append(f"key {provider.api_key if provider.api_key.startswith('$') else '********'}")
    if provider.api_key_command:
        parts.append(f"key from running `{shlex.join(provider.api_key_command)}` on this machine")
    if provider.free:
        parts.append("every model counts as free")
    if provider.sanitise is False:
        parts.append("nothing sent is sanitised")
    for name, facts in provider.models.items():
        if price := facts.price:
            parts.append(f"{name} costs ${price.input:g} in and ${price.output:g} out")
    return ", ".join(parts)


def _reaches_out(argument: str, checkout: Path) -> bool:
    """Whether the argument names a file that the sandbox would not show anyway."""
    if not argument.startswith("/"):
        return argument.startswith("~")
    visible = (checkout, os.path.realpath(checkout), *_ALWAYS_VISIBLE)
    return not all(
        any(Path(path).is_relative_to(folder) for folder in visible)
        for path in (os.path.normpath(argument), os.path.realpath(argument))
    )
