"""One settings file, read as a list of changes to the settings below it."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from orchestrata.config import fleet_values, graph_values, irc_values, model_values, traces, values
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.node import Node
from orchestrata.config.settings import (
    OTHER_KINDS,
    Agent,
    LifecycleStage,
    Notify,
    Provider,
    Role,
    Rule,
    Settings,
    Storage,
)
from orchestrata.config.tools import TOOLS
from orchestrata.config.values import Readers, read_fields
from orchestrata.domain.subagents import ContextMode
from orchestrata.domain.usage import Api

_KINDS = (*HARNESSES, *OTHER_KINDS)
_AGENT: Readers = {
    "kind": lambda node: node.one_of(_KINDS),
    "model": Node.filled,
    "provider": Node.filled,
    "command": values.command,
    "flags": values.command,
    "degrade_to": Node.filled,
    "fallback": Node.filled,
    "role": Node.filled,
    "description": Node.filled,
    "tools": lambda node: tuple(item.one_of(TOOLS) for item in node.items()),
    "trust": lambda node: int(node.one_of(("1", "2", "3", "4", "5"))),
    "namespace": Node.filled,
    "stage": lambda node: node.one_of(get_args(LifecycleStage)),
    "context": lambda node: node.one_of(get_args(ContextMode)),
    "limits": values.agent_limits,
    "target": Node.filled,
    "account": irc_values.account,
    "agent": Node.filled,
}
_PROVIDER: Readers = {
    "api": lambda node: node.one_of(get_args(Api)),
    "base_url": values.base_url,
    "api_key": values.api_key,
    "api_key_command": values.command,
    "free": values.switch,
    "sanitise": values.switch,
    "first_byte_timeout": values.duration,
    "models": model_values.models,
}
_NOTIFY: Readers = {"command": values.command, "webhook": values.webhook}
_STORAGE: Readers = {"keep": values.duration, "transcripts": values.size}
_SANDBOX: Readers = {"read": values.readable_path, "env": values.variable, "egress": values.host}
# A layer replaces each of these as a whole. The other sections are merged entry by entry.
_WHOLE_SECTIONS: Readers = {
    "default_agent": Node.filled,
    "checks": values.shell_commands,
    "setup": values.shell_commands,
    "routing": lambda node: tuple(map(_rule, node.items())),
    "notify": lambda node: Notify(**read_fields(node, _NOTIFY)),
    "storage": lambda node: Storage(**read_fields(node, _STORAGE)),
    "redis": fleet_values.redis,
    "fleet": fleet_values.fleet,
    "irc": irc_values.irc,
    "traces": traces.read,
    "graph": graph_values.graph,
}


class Setting(Struct, frozen=True):
    """The unit that is merged and trusted: an agent, a provider, a limit, a list or a name.

    `given` holds the fields that the file itself wrote; `value` also has those it inherits.
    """

    section: str
    name: str
    value: Any
    node: Node
    given: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.section}.{self.name}" if self.name else self.section


def read_layer(root: Node, below: Settings) -> list[Setting]:
    sections = root.fields(Settings.__struct_fields__)
    return [setting for name, node in sections.items() for setting in _section(name, node, below)]


def apply(settings: Settings, setting: Setting) -> Settings:
    current = getattr(settings, setting.section)
    match setting.section:
        case "agents" | "providers" | "roles":
            merged = current | {setting.name: setting.value}
        case "limits":
            merged = replace(current, **{setting.name: setting.value})
        case "sandbox":
            both = dict.fromkeys(getattr(current, setting.name) + setting.value)
            merged = replace(current, **{setting.name: tuple(both)})
        case _:
            merged = setting.value
    return replace(settings, **{setting.section: merged})


def _section(section: str, node: Node, below: Settings) -> Iterator[Setting]:
    match section:
        case "agents":
            for name, entry in _named(node):
                yield _agent(name, entry, below.agents.get(name))
        case "providers":
            for name, entry in _named(node):
                yield _provider(name, entry, below.providers.get(name))
        case "roles":
            yield from (_role(name, entry, below) for name, entry in _named(node))
        case "limits":
            for name, entry in node.fields(values.LIMIT_PARSERS).items():
                yield Setting(section, name, values.limit(name, entry), entry)
        case "sandbox":
            for name, entry in node.fields(_SANDBOX).items():
                if items := tuple(map(_SANDBOX[name], entry.items())):
                    yield Setting(section, name, items, entry)
        case _:
            yield Setting(section, "", _WHOLE_SECTIONS[section](node), node)


def _named(node: Node) -> Iterator[tuple[str, Node]]:
    for name, entry in node.entries().items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise entry.error("is not a usable name", "Use letters, digits, `_`, `-` and `.`.")
        yield name, entry


def _rule(node: Node) -> Rule:
    given = read_fields(node, dict.fromkeys(("agent", "label", "path", "class"), Node.filled))
    if "agent" not in given or len(given) == 1:
        raise node.error(
            "has a rule that lacks an `agent`, or a `label`, `path` or `class`",
            "Write one such as `{label: docs, agent: writer}`.",
        )
    return Rule(task_class=given.pop("class", None), **given)


def _agent(name: str, node: Node, below: Agent | None) -> Setting:
    given = read_fields(node, _AGENT)
    inherits = below is not None and given.get("kind", below.kind) == below.kind
    fields = asdict(below) | given if below and inherits else given
    if "kind" not in fields:
        raise node.error("has no `kind`", f"Add one of {', '.join(_KINDS)}.")
    if fields["kind"] in ("command", "acp") and not fields.get("command"):
        raise node.error("has no `command`", "Add one, such as `command: [sh, agent.sh]`.")
    needed = "provider" if fields.get("model") else "role"
    if fields["kind"] == "direct" and not fields.get(needed):
        raise node.error("needs a `provider` and a `model`", "Name both, or give it a `role`.")
    if fields["kind"] == "direct" and fields.get("command"):
        raise node.error("runs no program, so it takes no `command`", "Remove that.")
    if fields["kind"] != "codex" and fields.get("flags"):
        raise node.error("has `flags`, which only Codex takes", "Put them in its `command`.")
    irc_values.check_agent(name, node, fields)
    fleet_values.check_agent(node, fields)
    return Setting("agents", name, Agent(**fields), node, tuple(given))


def _role(name: str, node: Node, below: Settings) -> Setting:
    role, given = model_values.role(node, below.roles.get(name, Role()))
    return Setting("roles", name, role, node, given)


def _provider(name: str, node: Node, below: Provider | None) -> Setting:
    given = read_fields(node, _PROVIDER)
    fields = asdict(below) | given if below else given
    if below:
        fields["models"] = below.models | fields["models"]
    for required in ("api", "base_url"):
        if required not in fields:
            raise node.error(
                f"has no `{required}`",
                "A provider that is not built in needs `api` (such as openai) and `base_url`.",
            )
    return Setting("providers", name, Provider(**fields), node, tuple(given))
