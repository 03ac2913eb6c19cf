"""The roles' free routes, and their keys. A key stays in memory, and goes with the daemon."""

import asyncio
import contextlib
from collections.abc import Mapping

from msgspec.structs import replace

from orchestrata.config.defaults import BASE_URL_VARIABLES
from orchestrata.config.load import Configuration
from orchestrata.config.providers import key_variables, lacks_key, missing_keys
from orchestrata.config.roles import Lineup, Model, NoModel, lineup_for
from orchestrata.domain.errors import UsageError
from orchestrata.domain.freeauto import ServedRole
from orchestrata.kernel.agents.keys import NETWORK_VARIABLES
from orchestrata.kernel.agents.routing import Routing, route_to
from orchestrata.kernel.services import Services
from orchestrata.models.grant import Route

STORED_VARIABLES = (
    *("HOME", "PATH", "ORCHESTRATA_HOME", "XDG_CONFIG_HOME", *BASE_URL_VARIABLES.values()),
    *NETWORK_VARIABLES,
    # An `api_key_command` finds the desktop's keyring by these.
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "GNUPGHOME", "PASSWORD_STORE_DIR"),
)


class Keyring:
    def __init__(self, services: Services, env: Mapping[str, str] | None = None) -> None:
        self._services = services
        self._asking = asyncio.Lock()
        self.reset(env or {})

    def reset(self, env: Mapping[str, str]) -> None:
        self.env = dict(env)
        self.ask_again()

    def ask_again(self) -> None:
        """Forget what each `api_key_command` gave. It is cached, as it may be slow or prompt."""
        self._asked: dict[tuple[str, tuple[str, ...]], Route] = {}

    def storable(self) -> dict[str, str]:
        """A proxy's address that holds a password is left empty, for a command to bring."""
        redact = self._services.redactor.redact
        return {
            name: "" if name in NETWORK_VARIABLES and redact(value) != value else value
            for name, value in self.env.items()
            if name in STORED_VARIABLES
        }

    async def offer(self, env: Mapping[str, str]) -> None:
        """Take what is missing from a command's environment."""
        missing = [name for name in NETWORK_VARIABLES if self.env.get(name) == ""]
        self.env |= {name: env[name] for name in missing if name in env}
        with contextlib.suppress(UsageError):
            variables = key_variables(await self.configuration(), self.env)
            self.env |= missing_keys(variables, self.env, env)

    async def configuration(self) -> Configuration:
        """Read for each call, so that `models assign` applies at once."""
        return await asyncio.to_thread(self._services.own_configuration, self.env)

    def lineup(self, configuration: Configuration, role: str) -> Lineup:
        try:
            return lineup_for(configuration, role, self.env, apis=["openai"], free_only=True)
        except NoModel:
            # Discovered models count only with their key, and the missing key is the better error.
            providers = configuration.settings.providers.values()
            supposed = self.env | {each.key_variable or "": "set" for each in providers}
            return lineup_for(configuration, role, supposed, apis=["openai"], free_only=True)

    async def routing(self, lineup: Lineup) -> tuple[Routing, str | None]:
        """The routes that have a key, and the reason if the main model's has none."""
        routes, problems = [], dict[str, str]()
        for model in lineup.models:
            try:
                if model.source not in problems:
                    routes.append(await self._route(model))
            except UsageError as error:
                problems[model.source] = str(error)
        if not routes:
            raise UsageError(" ".join(problems.values()))
        routing = Routing(tuple(routes), lineup.strategy, free_only=True)
        return routing, problems.get(lineup.models[0].source)

    def describe(self) -> tuple[list[ServedRole], list[str]]:
        """Each role, and the variables that hold the keys which they need."""
        configuration = self._services.own_configuration(self.env)
        roles, variables = [], set[str]()
        for role in configuration.settings.roles:
            try:
                models = self.lineup(configuration, role).models
            except UsageError as error:
                roles.append(ServedRole(role, [], str(error)))
                continue
            problem = next(filter(None, map(self._missing_key, models)), None)
            roles.append(ServedRole(role, list(map(str, models)), problem))
            variables.update(filter(None, (model.provider.key_variable for model in models)))
        return roles, sorted(variables)

    async def _route(self, model: Model) -> Route:
        if problem := self._missing_key(model):
            raise UsageError(problem)
        if not (command := model.provider.api_key_command):
            route = await route_to(model, self._services.redactor, self.env)
        else:
            async with self._asking:
                route = self._asked.get((model.source, command)) or await route_to(
                    model, self._services.redactor, self.env
                )
                self._asked[model.source, command] = route
        return replace(route, settings=model.provider, model=model.name)

    def _missing_key(self, model: Model) -> str | None:
        if not (variable := lacks_key(model.provider, self.env)):
            return None
        return (
            f"FreeAuto has no key for the provider `{model.source}`. Run `orchestrata freeauto"
            f" start` in a terminal where ${variable} is set. So that it needs no terminal after"
            f" a restart, set `providers.{model.source}.api_key_command` in your config.yaml."
        )
