"""The settings, after every layer has been merged and checked."""

import os
from typing import Literal

from msgspec import Struct, field

from orchestrata.domain.subagents import ContextMode
from orchestrata.domain.usage import Api, Strategy

# An agent's kind is a known harness's name, one of these, or `team`, which no file can name.
AgentKind = str
OTHER_KINDS = ("acp", "command", "direct", "fleet", "irc")

# Agents that work on another machine.
REMOTE_KINDS = ("fleet", "irc")

LifecycleStage = Literal["development", "staging", "production", "retired"]

GIB = 1024**3
# For a limit that only narrows what another already bounds.
NO_LIMIT = 2**62


class Agent(Struct, frozen=True):
    """`command` is the whole command of a `command` agent, or a harness's own executable.

    `flags` are Codex's own. Unlike a `command`, they leave it the harness's login.
    `degrade_to` names a `direct` agent that may answer a read-only task if this one is unavailable.
    `tools` of None means all. `limits` holds fields of `Limits`, and can only lower them.
    `context` is what it is shown of an agent that delegates to it.
    `fallback` names the agent that takes over when this one's quota is exhausted.
    An `irc` agent is the nick `target`, logged in as `account`.
    A `fleet` agent is the `agent` of the worker `target`. None means the default one, of any.
    """

    kind: AgentKind
    model: str | None = None
    provider: str | None = None
    command: tuple[str, ...] = ()
    degrade_to: str | None = None
    fallback: str | None = None
    role: str | None = None
    description: str | None = None
    tools: tuple[str, ...] | None = None
    trust: int = 3
    namespace: str = "default"
    stage: LifecycleStage = "production"
    context: ContextMode = "isolated"
    limits: dict[str, float] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    target: str | None = None
    account: str | None = None
    agent: str | None = None


class ModelPrice(Struct, frozen=True):
    """Dollars for a million tokens. A cache rate that is left out is that of `input`."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


FREE = ModelPrice(0, 0)


class ModelFacts(Struct, frozen=True):
    """`quality` is from 0 to 1, and `window` is in tokens."""

    price: ModelPrice | None = None
    quality: float | None = None
    window: int | None = None


class Role(Struct, frozen=True):
    """Models are written `provider/model`."""

    model: str | None = None
    backups: tuple[str, ...] = ()
    strategy: Strategy = "priority"
    free_only: bool = False


class Provider(Struct, frozen=True):
    """`api_key` is a key, or `$NAME` for the environment variable that holds it.

    `free` says that all of its models are. With `sanitise` of None, only free ones are sanitised.
    """

    api: Api
    base_url: str
    api_key: str | None = None
    api_key_command: tuple[str, ...] = ()
    free: bool | None = None
    sanitise: bool | None = None
    first_byte_timeout: float | None = None
    models: dict[str, ModelFacts] = field(default_factory=dict)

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
    `rounds` bounds a council, and a team's reviews.
    """

    attempts: int = 3
    timeout: float = 30 * 60
    tokens: int = 2_000_000
    usd: float = 10
    usd_per_day: float = 100
    tokens_per_day: int = NO_LIMIT
    tokens_per_run: int = NO_LIMIT
    usd_per_run: float = NO_LIMIT
    memory: int = 8 * GIB
    disk: int = 10 * GIB
    processes: int = 1024
    wait: float = 60 * 60
    depth: int = 3
    children: int = 5
    rounds: int = 3
    concurrency: int = min(8, 2 * (os.cpu_count() or 1))

    @property
    def scratch(self) -> int:
        """The most that a folder held in memory may grow to."""
        return min(self.memory, self.disk)


class Notify(Struct, frozen=True):
    """`webhook` is a URL, or `$NAME` for the environment variable that holds it."""

    command: tuple[str, ...] = ()
    webhook: str | None = None


class RedisSettings(Struct, frozen=True):
    """`url` may hold `$NAME`s. `ca_file` takes the place of the system's authorities for TLS."""

    url: str | None = None
    ca_file: str | None = None
    max_events: int = 100_000


class FleetSettings(Struct, frozen=True):
    """`secret` may be `$NAME`. A worker that is silent for `lease` seconds loses its runs."""

    secret: str | None = None
    lease: float = 30


class IrcSettings(Struct, frozen=True):
    """A password may be `$NAME`. `accounts` may give orders for `projects`, which maps each name
    to a checkout. `pace` is the time between two lines.
    """

    server: str
    port: int
    tls: bool = True
    ca_file: str | None = None
    channel: str = "#agents"
    nick: str = "orchestra"
    account: str | None = None
    password: str | None = None
    server_password: str | None = None
    channel_key: str | None = None
    accounts: tuple[str, ...] = ()
    patches_for: tuple[str, ...] = ()
    projects: dict[str, str] = field(default_factory=dict)
    pace: float = 2


class Traces(Struct, frozen=True):
    """`otlp` is a collector's URL. A header's value may hold `$NAME`s."""

    otlp: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


class GraphServer(Struct, frozen=True):
    """A server that speaks Bolt. `password` may be `$NAME`."""

    url: str
    user: str = ""
    password: str = ""
    database: str | None = None


class Storage(Struct, frozen=True):
    """`keep` is in seconds. `transcripts` bounds the bytes of finished tasks' events."""

    keep: float = 30 * 86_400
    transcripts: int = GIB


class Rule(Struct, frozen=True):
    """A routing rule: `agent` takes a task that meets every condition which is set."""

    agent: str
    label: str | None = None
    path: str | None = None
    task_class: str | None = None


class Settings(Struct, frozen=True):
    """`checks` is None if no layer names any, which differs from an empty list."""

    default_agent: str | None = None
    agents: dict[str, Agent] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    setup: tuple[str, ...] = ()
    checks: tuple[str, ...] | None = None
    sandbox: SandboxSettings = SandboxSettings()
    limits: Limits = Limits()
    notify: Notify = Notify()
    routing: tuple[Rule, ...] = ()
    irc: IrcSettings | None = None
    traces: Traces = Traces()
    redis: RedisSettings = RedisSettings()
    fleet: FleetSettings = FleetSettings()
    graph: GraphServer | None = None
    storage: Storage = Storage()
