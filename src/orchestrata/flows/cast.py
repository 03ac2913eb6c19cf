"""Who does what in a team."""

import contextlib
from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.config.agents import Choice, choose_agent, configured_agents
from orchestrata.config.defaults import OWN_AGENTS, ROUTER
from orchestrata.config.load import Configuration
from orchestrata.config.logins import Logins
from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Intent
from orchestrata.kernel.tasks.routing_rules import route

# An agent with one of these roles is never handed a part of the work unless it is named.
_ADVISERS = ("planner", "reviewer", "evaluator", "router", "summariser", "moderator")


class Cast:
    """`intent` is the whole task's."""

    def __init__(
        self, configuration: Configuration, env: Mapping[str, str], logins: Logins, intent: Intent
    ) -> None:
        self._configuration = configuration
        self._settings = settings = configuration.settings
        self._env = env
        self._logins = logins
        self._intent = intent
        names = [name for name in configured_agents(configuration) if name in settings.agents]
        self._agents = {name: settings.agents[name] for name in names}
        self._doers = [name for name in names if settings.agents[name].role not in _ADVISERS]

    def choice(self, name: str | None) -> Choice:
        configuration = self._configuration
        if name == ROUTER:
            router = replace(OWN_AGENTS[ROUTER], provider=self.choice(self.coder()).agent.provider)
            agents = self._settings.agents | {ROUTER: router}
            configuration = replace(configuration, settings=replace(self._settings, agents=agents))
        return choose_agent(configuration, name, self._env, self._logins)

    def with_role(self, role: str) -> list[str]:
        return [name for name, agent in self._agents.items() if agent.role == role]

    def playing(self, role: str) -> str:
        """With no agent for the role, a cheap model routes, and the coder does the rest."""
        if names := self.with_role(role):
            return names[0]
        if role == "router" and not self.choice(self.coder()).login:
            with contextlib.suppress(UsageError):
                return self.choice(ROUTER).name
        return self.coder()

    def coder(self) -> str:
        """Who takes a piece that names nobody."""
        named = (self._intent.agent, self.routed(self._intent), *self.with_role("coder"))
        default = self._settings.default_agent or next(iter(self._doers), None)
        return next(filter(None, named), None) or default or self._without_advisers()

    def routed(self, intent: Intent, task_class: str | None = None) -> str | None:
        labelled = replace(intent, labels=self._intent.labels)
        chosen = route(self._settings.routing, labelled, task_class)
        return chosen.choice if chosen else None

    @property
    def classes(self) -> list[str]:
        return [*dict.fromkeys(r.task_class for r in self._settings.routing if r.task_class)]

    @property
    def specialists(self) -> list[str]:
        return [*dict.fromkeys([self.coder(), *self._doers])]

    def roster(self) -> str:
        lines = ["The agents:"]
        for name in self.specialists:
            agent = self._settings.agents[name]
            about = (agent.role and f"role {agent.role}", agent.description)
            limit = "cannot change files" if agent.kind == "direct" else None
            lines.append(f"- {name}: {'; '.join(filter(None, (*about, limit))) or 'any work'}")
        return "\n".join(lines)

    def require(self, name: str) -> str:
        if name not in self._settings.agents:
            raise UsageError(f"There is no agent named `{name}`.", suggest(name, self.specialists))
        return name

    def for_role(self, role: str) -> str:
        """For a role that a roadmap names, and so may have misspelt."""
        known = {
            "coder",
            *_ADVISERS,
            *(agent.role for agent in self._agents.values() if agent.role),
        }
        if role not in known:
            raise UsageError(f"No agent has the role `{role}`.", suggest(role, sorted(known)))
        return self.coder() if role == "coder" else next(iter(self.with_role(role)), self.coder())

    def _without_advisers(self) -> str:
        """The first harness that is ready, as if no agent were configured."""
        written = {key for key in self._configuration.written if not key.startswith("agents.")}
        configuration = replace(self._configuration, written=frozenset(written))
        return choose_agent(configuration, None, self._env, self._logins).name
