"""What Cedar needs of one checkout: its policies, agents and user. Each call reads them afresh."""

import contextlib
import functools
import os
import pwd
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from orchestrata.config.defaults import OWN_AGENTS
from orchestrata.config.load import Configuration, load, overlaid, rule_folders, user_file
from orchestrata.config.overlay import overlay_in
from orchestrata.config.settings import Agent
from orchestrata.config.tools import TOOLS
from orchestrata.domain.errors import UsageError
from orchestrata.kernel.permissions.tokens import Hop
from orchestrata.kernel.services import Services
from orchestrata.policy.cedar.requests import Actor, AgentFacts, User
from orchestrata.policy.cedar.rulebook import Rulebook
from orchestrata.policy.sources import BrokenRule

ADMIN = "admin"


class Policies:
    """Outside a project, `checkout` is None. A policy that is broken raises a `UsageError`."""

    def __init__(
        self, services: Services, env: Mapping[str, str], checkout: Path | None, root: str
    ) -> None:
        self.folders = rule_folders(env, checkout)
        self.root = root
        self.project = Path(root).name.removesuffix(".git")
        self._services = services
        self._env = env
        self._checkout = checkout

    async def rulebook(self) -> Rulebook:
        with _as_usage():
            return await self._services.rulebooks.load(self.folders, self._trusted())

    def rulebook_now(self) -> Rulebook:
        """As `rulebook`, but it may block. Call that first, so that the parsing is cached."""
        with _as_usage():
            return self._services.rulebooks.now(self.folders, self._trusted())

    def configuration(self) -> Configuration:
        below = load(user_file(self._env), self._checkout, self._trusted())
        return overlaid(below, overlay_in(self._env))

    def agents(self) -> dict[str, Agent]:
        return self.configuration().settings.agents | OWN_AGENTS

    def user(self, name: str | None = None, role: str = ADMIN) -> User:
        return User(name or local_user(), role, self._services.second_factor.enrolled)

    def _trusted(self) -> tuple[str, ...]:
        return self._services.ledger.trust(self.root).digests


def tools_of(agent: Agent) -> tuple[str, ...]:
    return TOOLS if agent.tools is None else agent.tools


def actor(name: str, agent: Agent | None, granted: Sequence[str] = TOOLS) -> Actor:
    if agent is None:
        return Actor(name, None)
    tools = tuple(tool for tool in tools_of(agent) if tool in granted)
    return Actor(name, AgentFacts(agent.trust, agent.namespace, agent.stage, tools))


def actors(hops: Sequence[Hop], agents: Mapping[str, Agent], acting: str) -> tuple[Actor, ...]:
    """The agent that is `acting` may have taken over from the one that the last hop names."""
    names = (*(hop.agent for hop in hops[:-1]), acting)
    return tuple(actor(n, agents.get(n), hop.tools) for n, hop in zip(names, hops, strict=True))


@functools.cache
def local_user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


@contextlib.contextmanager
def _as_usage() -> Iterator[None]:
    try:
        yield
    except BrokenRule as broken:
        raise UsageError(broken.cause, broken.cure) from None
