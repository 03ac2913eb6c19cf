"""The settings, after every layer has been merged and checked."""

import os
from typing import Literal

from msgspec import Struct, field

from orchestrata.domain.usage import Api

AgentKind = Literal[
    "claude", "codex", "opencode", "kimi", "kilo", "gemini", "acp", "command", "direct"
]

ContextMode = Literal["isolated", "fork", "shared"]
LifecycleStage = Literal["development", "staging", "production", "retired"]

GIB = 1024**3
# The first two are a harness's own. The others are served by the daemon.
TOOLS = ("shell", "edit", "memory_search", "memory_get", "memory_upsert", "ask_human", "delegate")


class Agent(Struct, frozen=True):
    """`command` is the whole command of a `command` agent, or a harness's own executable.

    `degrade_to` names a `direct` agent that may answer a read-only task if this one is unavailable.
    `tools` of None means all. `limits` holds fields of `Limits`, and can only lower them.
    `context` is what it is shown of an agent that delegates to it.
    """

    kind: AgentKind
    model: str | None = None
    provider: str | None = None
    command: tuple[str, ...] = ()
    degrade_to: str | None = None
    role: str | None = None
    tools: tuple[str, ...] | None = None
    trust: int = 3
    namespace: str = "default"
    stage: LifecycleStage = "production"
    context: ContextMode = "isolated"
    limits: dict[str, float] = field(default_factory=dict)


class Provider(Struct, frozen=True):
    """`api_key` is a key, or `$NAME` for the environment variable that holds it."""

    api: Api
    base_url: str
    api_key: str | None = None
    api_key_command: tuple[str, ...] = ()

    @property
    def key_variable(self) -> str | None:
        """The environment variable that the key comes from, if it comes from one."""
        if self.api_key and self.api_key.startswith("$") and not self.api_key_command:
            return self.api_key[1:]
        return None


class SandboxSettings(Struct, frozen=True):
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    egress: tuple[str, ...] = ()


class Limits(Struct, frozen=True):
    """Times are in seconds; `memory` and `disk` are in bytes.

    `wait` is how long a live run waits for a person. `depth` counts the first agent as 1.
    """

    attempts: int = 3
    timeout: float = 30 * 60
    tokens: int = 2_000_000
    usd: float = 10
    usd_per_day: float = 100
    memory: int = 8 * GIB
    disk: int = 10 * GIB
    processes: int = 1024
    wait: float = 60 * 60
    depth: int = 3
    children: int = 5
    concurrency: int = min(8, 2 * (os.cpu_count() or 1))

    @property
    def scratch(self) -> int:
        """The most that a folder held in memory may grow to."""
        return min(self.memory, self.disk)


class Settings(Struct, frozen=True):
    """`checks` is None if no layer names any, which differs from an empty list."""

    default_agent: str | None = None
    agents: dict[str, Agent] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    setup: tuple[str, ...] = ()
    checks: tuple[str, ...] | None = None
    sandbox: SandboxSettings = SandboxSettings()
    limits: Limits = Limits()
