"""From a role or an agent to routes with their keys, and to a grant for the gateway."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.agents import Choice, key_cure, missing_key
from orchestrata.config.roles import Lineup
from orchestrata.domain.events import Delayed, Fallback
from orchestrata.domain.usage import Strategy
from orchestrata.kernel.keys import MissingKey, route_to
from orchestrata.models.grant import Budget, Grant, Route
from orchestrata.redaction.redactor import Redactor


class Payer(Budget, Protocol):
    """A `TaskBudget` or an `OwnerBudget`."""

    owner: str

    def record(self, event: Fallback | Delayed, /) -> object: ...


class Routing(Struct, frozen=True):
    """A grant that nobody pays for yet."""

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
