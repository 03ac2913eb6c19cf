"""The keys that configure a task, rewritten as those of our own settings files."""

from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.node import Node, harmless
from orchestrata.config.values import command as words_of
from orchestrata.config.values import switch
from orchestrata.trackers.workflow import codex_command
from orchestrata.trackers.workflow.document import Document
from orchestrata.trackers.workflow.values import given, made

OUR_KEYS = ("default_agent", "checks", "setup", "providers", "roles", "limits", "sandbox")
# Conduit starts Claude Code through a bridge of its own, which has no use here.
_BRIDGE = ("python", "bridge_args")


def layer_of(document: Document, env: Mapping[str, str]) -> Node:
    keys = document.keys
    layer = {name: keys[name] for name in OUR_KEYS if name in keys and not keys[name].null}
    agents = {name: _agent(name, node) for name, node in _named(keys.get("agents")).items()}
    if block := keys.get("codex"):
        line = given(block).get("command")
        fields = codex_command.from_shell_string(line, env) if line else {}
        agents = {"codex": made(block, {"kind": made(block, "codex"), **fields})} | agents
    if agents:
        name, first = next(iter(agents.items()))
        layer = {"default_agent": made(first, name), **layer, "agents": made(first, agents)}
    security = given(keys.get("security"))
    lists = [each.get("egress_allowlist") for each in (keys, security)]
    if hosts := [host for each in lists if each and not each.null for host in each.items()]:
        sandbox = given(layer.get("sandbox"))
        own = sandbox["egress"].items() if "egress" in sandbox else []
        egress = made(hosts[0], own + hosts)
        layer["sandbox"] = made(hosts[0], sandbox | {"egress": egress})
    if memory := security.get("max_memory_bytes"):
        layer["limits"] = made(memory, {"memory": memory} | given(layer.get("limits")))
    if (writable := security.get("workspace_writable")) and not switch(writable):
        raise writable.error(
            "is false, but an issue's agent always has a folder of its own to write in",
            "Remove it. To keep an agent from editing, give it `tools: []`.",
        )
    if kind := given(keys.get("memory")).get("kind"):
        kind.one_of(("sqlite",))
    return Node(document.path, 1, "", layer)


def _named(node: Node | None) -> dict[str, Node]:
    """From a mapping, or from a list whose entries each have a `name`."""
    if node is None or not isinstance(node.value, list):
        entries = list(node.entries().items()) if node else []
    else:
        entries = [(_name(item), item) for item in node.value]
    seen: dict[str, Node] = {}
    for name, entry in entries:
        if seen.setdefault(name.lower(), entry) is not entry:
            raise entry.error(f"has two agents that are named `{harmless(name)}`", "Rename one.")
    return {name: replace(entry, key=f"agents.{harmless(name)}") for name, entry in entries}


def _name(item: Node) -> str:
    if isinstance(item.value, str):
        return item.filled()
    if name := given(item).get("name"):
        return name.filled()
    raise item.error("has an entry with no `name`", "Add one, such as `name: codex`.")


def _agent(name: str, node: Node) -> Node:
    """An entry that is only a name stands for a harness, or for an agent of the user's."""
    fields = {} if node.value == name else given(node)
    fields = {key: each for key, each in fields.items() if key not in ("name", *_BRIDGE)}
    line = [fields.pop(key) for key in ("program", "program_args") if key in fields]
    kind = fields["kind"].filled() if "kind" in fields else name
    if line:
        words = [word for each in line for word in each.items()]
        has_program = "program" in given(node) or kind not in HARNESSES
        fields["command"] = made(line[0], words if has_program else [made(node, kind), *words])
    if kind == "codex" and (command := fields.pop("command", None)):
        fields = codex_command.from_words(command, words_of(command)) | fields
    return made(node, fields)
