"""A client's call to a role, as a call to the gateway under FreeAuto's own grant."""

import asyncio
import functools
import time
from typing import Any

import msgspec
from aiohttp import web
from msgspec.structs import replace

from orchestrata.config.load import Configuration
from orchestrata.config.roles import NoModel
from orchestrata.config.settings import Limits
from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Fallback
from orchestrata.kernel.agents.compacting import (
    Condenser,
    smaller_window,
    summarisers_for,
    window_of,
)
from orchestrata.kernel.agents.owner_budget import OwnerBudget
from orchestrata.kernel.agents.routing import Routing
from orchestrata.kernel.services import Services
from orchestrata.models.account import Account
from orchestrata.models.call import TooLong
from orchestrata.models.compaction.compactor import Compactor, TooLarge
from orchestrata.models.compaction.messages import size
from orchestrata.models.endpoints import Endpoint, Refused
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Route
from orchestrata.models.request import read_request
from orchestrata.server.freeauto.keyring import Keyring

OWNER = "freeauto"

_CHAT = Endpoint("/chat/completions", "chat")
# A person is watching, and would rather be told of a longer wait.
_PATIENCE_SECONDS = 10
_SHRUNK_SECONDS = 3600
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens")


class _TooSmall(Refused):
    def __init__(self, route: Route, error: TooLarge) -> None:
        cure = f"If its window has grown, run `orchestrata models discover {route}`."
        super().__init__(400, f"{route}: {error} {cure}", "context_length_exceeded")
        self.route = route


class Completions:
    def __init__(self, services: Services, gateway: Gateway, keyring: Keyring) -> None:
        self._services = services
        self._gateway = gateway
        self._keyring = keyring
        self._compactor = Compactor()
        self._shrunk: dict[tuple[str, int], tuple[int, float]] = {}
        self._accounts: dict[str, tuple[tuple[Routing, Limits], Account]] = {}

    async def answer(self, incoming: web.BaseRequest) -> web.StreamResponse:
        request = await read_request(incoming, _CHAT)
        configuration, role = await self._keyring.configuration(), request.model
        self.require_role(configuration, role)
        try:
            lineup = self._keyring.lineup(configuration, role)
        except NoModel as error:
            raise Refused(404, str(error), "model_not_found") from None
        routing, left_out = await self._keyring.routing(lineup)
        budget = OwnerBudget(self._services.ledger, OWNER, configuration.settings.limits)
        if left_out:
            budget.record(Fallback(str(lineup.models[0]), str(routing.routes[0]), left_out))
        refusals = 0
        while True:
            try:
                account = self._account(routing, budget, configuration.settings.limits)
                return await self._gateway.call(account, _CHAT, incoming, request)
            except (TooLong, _TooSmall) as small:
                if isinstance(small, TooLong) and await self._shrink(
                    small, refusals := refusals + 1
                ):
                    continue
                if not (others := tuple(each for each in routing.routes if each != small.route)):
                    raise
                routing = replace(routing, routes=others)
                budget.record(Fallback(str(small.route), str(others[0]), str(small)))
            except Refused as refused:
                raise self._rejected(routing) if refused.status == 401 else refused from None

    def require_role(self, configuration: Configuration, role: str) -> None:
        if role not in (roles := configuration.settings.roles):
            problem = f"FreeAuto's models are the roles, and `{role}` is none of them."
            raise Refused(404, f"{problem} {suggest(role, roles)}", "model_not_found")

    async def settle(self) -> None:
        for _, account in list(self._accounts.values()):
            await account.settle()

    def _account(self, routing: Routing, budget: OwnerBudget, limits: Limits) -> Account:
        """An account is reused until its settings change: it remembers which route last failed."""
        name = " ".join(map(str, (routing.strategy, *routing.routes)))
        if name not in self._accounts or self._accounts[name][0] != (routing, limits):
            self._services.health.give_another_chance(routing.routes)
            grant = replace(
                routing.grant(budget, lasting=True),
                patience_seconds=_PATIENCE_SECONDS,
                fit=functools.partial(self._fit, routing, budget),
            )
            self._accounts[name] = (routing, limits), self._gateway.account(grant)
        return self._accounts[name][1]

    def _rejected(self, routing: Routing) -> UsageError:
        """The error for a provider's 401. Passed on, that would seem to be about our own token."""
        self._keyring.ask_again()
        providers = ", ".join(dict.fromkeys(route.provider for route in routing.routes))
        return UsageError(
            f"The API key for {providers} was rejected.",
            "Set a valid one, and run `orchestrata freeauto start`.",
        )

    async def _shrink(self, refused: TooLong, refusals: int) -> bool:
        """Assume a smaller window for a while. A refused request can count against a quota."""
        route, body = refused.route, msgspec.json.decode(refused.body)
        tokens = await asyncio.to_thread(size, body) + max(_output_asked(body).values(), default=0)
        if window := smaller_window(tokens, refusals):
            self._shrunk[str(route), window_of(route)] = window, time.time() + _SHRUNK_SECONDS
        return bool(window)

    def _window(self, route: Route) -> int:
        window, until = self._shrunk.get((str(route), window_of(route)), (0, 0))
        return window if time.time() < until else window_of(route)

    async def _fit(
        self, routing: Routing, budget: OwnerBudget, route: Route, body: dict[str, Any]
    ) -> dict[str, Any]:
        messages = body.get("messages")
        if not (messages and isinstance(messages, list)) or not all(
            isinstance(message, dict) for message in messages
        ):
            raise Refused(400, "`messages` must be a list of objects, with at least one.")

        async def summarisers() -> Routing:
            configuration = await self._keyring.configuration()
            lineup = summarisers_for(configuration, self._keyring.env, routing)
            return (await self._keyring.routing(lineup))[0] if lineup else routing

        condense = Condenser(self._gateway, budget, summarisers)
        window = self._window(route)
        beside = size([body.get("tools"), body.get("response_format")])
        try:
            fitted = await self._compactor.fit(messages, window, condense, beside=beside)
        except TooLarge as error:
            raise _TooSmall(route, error) from None
        # Clients ask for a fixed amount, and a provider refuses one that its window cannot hold.
        left = window - beside - await asyncio.to_thread(size, fitted)
        lowered = {name: min(most, left) for name, most in _output_asked(body).items()}
        return body | lowered | {"messages": fitted}


def _output_asked(body: dict[str, Any]) -> dict[str, int]:
    return {name: body[name] for name in _OUTPUT_FIELDS if isinstance(body.get(name), int)}
