"""The hosts and tools that a workflow seems to need, as far as its text shows."""

import os
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from orchestrata.config.hosts import parse_host
from orchestrata.config.system import which
from orchestrata.domain.places import expanded
from orchestrata.kernel.environment.check_commands import simple_commands
from orchestrata.trackers.workflow.draft import Draft
from orchestrata.trackers.workflow.keys import scripts_of

_URL = re.compile(r"\bhttps?://(?:[^\s/@]*@)?([a-z0-9][\w.-]*(?::\d+)?)", re.IGNORECASE)
_SSH = re.compile(r"\bgit@([a-z0-9][\w.-]*)", re.IGNORECASE)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)#.*""")
_BREAK = re.compile(r"[\n;|()`]|&&|\b(?:if|then|elif|else|fi|while|until|do|done|esac)\b(?!\S)")
# A prompt quotes many words, so only these count as programs there.
_IN_PROMPT = re.compile(
    r"`(gh|glab|git|make|mise|mix|npm|npx|pnpm|yarn|uv|pytest|cargo|go|docker|curl) [^`\n]*`"
)
_PROMPT = "the prompt"


class Need(Struct, frozen=True):
    """A host is `met` if it will be within reach, and a tool if it is on PATH."""

    name: str
    used_by: tuple[str, ...]
    met: bool


def hosts_of(draft: Draft) -> list[Need]:
    rules = list(map(parse_host, draft.settings.sandbox.egress))
    texts = [*_scripts(draft), (_PROMPT, draft.workflow.template)]
    found = [(host, by) for by, text in texts for host in _URL.findall(text)]
    found += [(f"{host}:22", by) for by, text in texts for host in _SSH.findall(text)]

    def met(host: str, users: tuple[str, ...]) -> bool:
        name, _, port = host.partition(":")
        is_listed = any(rule.covers(name, int(port[:6] or 443)) for rule in rules)
        return is_listed or set(users) <= {"after_create", "setup"}

    grouped = _grouped([(host.lower().rstrip("."), by) for host, by in found])
    return [Need(host, users, met(host, users)) for host, users in grouped.items()]


def tools_of(draft: Draft, agents: list[str], env: Mapping[str, str]) -> list[Need]:
    found = [
        (expanded((agent.command or (agent.kind,))[0], env), f"the agent {name}")
        for name in agents
        if (agent := draft.settings.agents[name]).kind not in ("direct", "fleet", "irc")
    ]
    found += [(name, by) for by, script in _scripts(draft) for name in _programs(script)]
    found += [(name, _PROMPT) for name in _IN_PROMPT.findall(draft.workflow.template)]
    return [
        Need(name, users, bool(which(name, env.get("PATH", ""))))
        for name, users in _grouped(found).items()
        if os.path.isabs(name) or "/" not in name
    ]


def _scripts(draft: Draft) -> list[tuple[str, str]]:
    return [
        *scripts_of(draft.workflow.hooks).items(),
        *(("setup", command) for command in draft.settings.setup),
        *(("checks", command) for command in draft.settings.checks or ()),
    ]


def _programs(script: str) -> Iterator[str]:
    for piece in _BREAK.split(_QUOTED.sub("''", script.replace("\\\n", " "))):
        yield from (command[0] for command in simple_commands(piece) if command[0])


def _grouped(found: list[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    users: dict[str, dict[str, None]] = {}
    for name, by in found:
        users.setdefault(name, {})[by] = None
    return {name: tuple(each) for name, each in users.items()}
