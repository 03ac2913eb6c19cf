"""From a role or an agent to routes with their keys, and to a grant for the gateway."""

import subprocess
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.agents import Choice, key_cure, missing_key
from orchestrata.config.providers import known_key, lacks_key
from orchestrata.config.proxies import require_usable_proxy
from orchestrata.config.roles import Lineup, Model
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Delayed, Fallback
from orchestrata.domain.places import home_folder
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop
from orchestrata.domain.usage import Strategy
from orchestrata.kernel.agents.keys import NETWORK_VARIABLES, MissingKey
from orchestrata.models.grant import Budget, Grant, Route
from orchestrata.redaction.redactor import Redactor

_KEY_COMMAND_SECONDS = 60


class Payer(Budget, Protocol):
    """A `TaskBudget` or an `OwnerBudget`."""

    owner: str

    def record(self, event: Fallback | Delayed, /) -> object: ...


class Routing(Struct, frozen=True):
    """Routes with their keys. Given a payer, they make a grant."""

    routes: tuple[Route, ...]
    strategy: Strategy = "priority"
    free_only: bool = False

    def grant(self, payer: Payer, token: str = "", *, lasting: bool = False) -> Grant:
        return Grant(
            payer.owner,
            self.routes,
            payer,
            token,
            self.strategy,
            self.free_only,
            lasting,
            payer.record,
        )


async def routing_for(choice: Choice, redactor: Redactor, env: Mapping[str, str]) -> Routing | None:
    """None for an agent that has no provider."""
    usual = choice.agent.model or ""
    if choice.provider and choice.login:
        name = f"{choice.login.name} login"
        return Routing((Route(name, choice.provider, None, usual_model=usual),))
    if not choice.lineup and (variable := missing_key(choice, env)):
        raise MissingKey(variable, f"The provider `{choice.agent.provider}`", key_cure(choice, env))
    if choice.lineup:
        return await routing_of(choice.lineup, redactor, env)
    routes = [replace(await route_to(m, redactor, env), usual_model=usual) for m in choice.models]
    return Routing(tuple(routes)) if routes else None


async def routing_of(lineup: Lineup, redactor: Redactor, env: Mapping[str, str]) -> Routing:
    keyed: dict[str, Route] = {}
    for model in lineup.models:
        if model.source not in keyed:
            keyed[model.source] = await route_to(model, redactor, env)
    routes = tuple(replace(keyed[model.source], model=model.name) for model in lineup.models)
    return Routing(routes, lineup.strategy, lineup.free_only)


async def route_to(model: Model, redactor: Redactor, env: Mapping[str, str]) -> Route:
    provider, name = model.provider, model.source
    key = known_key(provider, env)
    if provider.api_key_command:
        key = await off_loop(_ask_for_key, name, provider.api_key_command, env)
    elif variable := lacks_key(provider, env):
        raise MissingKey(variable, f"The provider `{name}`")
    if key is not None:
        redactor.add_secret(key)
        if not (key.isascii() and key.isprintable()):
            raise UsageError(
                f"The key for the provider `{name}` holds a line break or an unusual character.",
                "Copy it again.",
            )
    require_usable_proxy(env, provider.base_url)
    network = {each: env[each] for each in NETWORK_VARIABLES if each in env}
    return Route(name, provider, key, network, model.name)


def _ask_for_key(provider: str, command: tuple[str, ...], env: Mapping[str, str]) -> str:
    """Run an `api_key_command`, in the home folder, away from any file of an agent's."""
    cause = f"The `api_key_command` of the provider `{provider}` gave no key"
    try:
        done = subprocess.run(
            command,
            cwd=home_folder(env),
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_KEY_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"{cause}: {error}.", "Try it in a terminal.") from error
    if done.returncode or not done.stdout.strip():
        said = tail(done.stderr.strip(), 500) or f"it exited with {done.returncode}"
        raise UsageError(f"{cause}: {said}.", "Try it in a terminal.")
    return done.stdout.strip().splitlines()[0]
