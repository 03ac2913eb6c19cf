"""A client's call to a role, as a call to the gateway under FreeAuto's own grant."""

import asyncio
import functools
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from orchestrata.config.load import Configuration
from orchestrata.config.roles import Lineup, NoModel
from orchestrata.config.settings import Limits
from orchestrata.config.spelling import suggest
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Fallback
from orchestrata.kernel.compacting import Condenser, summarisers_for, window_of
from orchestrata.kernel.outside import OwnerBudget
from orchestrata.kernel.routing import Routing
from orchestrata.kernel.services import Services
from orchestrata.models.account import Account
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
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens")


class Completions:
    def __init__(self, services: Services, gateway: Gateway, keyring: Keyring) -> None:
        self._services = services
        self._gateway = gateway
        self._keyring = keyring
        self._compactor = Compactor()
        self._accounts: dict[str, tuple[tuple[Routing, Limits], Account]] = {}

    async def answer(self, incoming: web.Request) -> web.StreamResponse:
        request = await read_request(incoming, _CHAT)
        configuration, role = await self._keyring.configuration(), request.model
        self.require_role(configuration, role)
        try:
            lineup = self._keyring.lineup(configuration, role)
        except NoModel as error:
            raise Refused(404, str(error), "model_not_found") from None
        account = await self._account(role, lineup, configuration.settings.limits)
        try:
            return await self._gateway.call(account, _CHAT, incoming, request)
        except Refused as refused:
            if refused.status != 401:
                raise
            self._keyring.ask_again()
            providers = ", ".join(dict.fromkeys(route.provider for route in account.grant.routes))
            raise UsageError(
                f"The API key for {providers} was rejected.",
                "Set a valid one, and run `orchestrata freeauto start`.",
            ) from None

    def require_role(self, configuration: Configuration, role: str) -> None:
        if role not in (roles := configuration.settings.roles):
            problem = f"FreeAuto's models are the roles, and `{role}` is none of them."
            raise Refused(404, f"{problem} {suggest(role, roles)}", "model_not_found")

    async def settle(self) -> None:
        for _, account in self._accounts.values():
            await account.settle()

    async def _account(self, role: str, lineup: Lineup, limits: Limits) -> Account:
        routing, main_left_out = await self._keyring.routing(lineup)
        if role not in self._accounts or self._accounts[role][0] != (routing, limits):
            budget = OwnerBudget(self._services.ledger, OWNER, limits)
            if main_left_out:
                budget.record(
                    Fallback(str(lineup.models[0]), str(routing.routes[0]), main_left_out)
                )
            self._services.health.give_another_chance(routing.routes)
            grant = replace(
                routing.grant(budget, lasting=True),
                patience_seconds=_PATIENCE_SECONDS,
                fit=functools.partial(self._fit, routing, budget),
            )
            self._accounts[role] = (routing, limits), self._gateway.account(grant)
        return self._accounts[role][1]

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
        window, beside = window_of(route), size([body.get("tools"), body.get("response_format")])
        try:
            fitted = await self._compactor.fit(messages, window, condense, beside=beside)
        except TooLarge as error:
            raise Refused(400, f"{route}: {error}", "context_length_exceeded") from None
        # Clients ask for a fixed amount, and a provider refuses one that its window cannot hold.
        left = window - beside - await asyncio.to_thread(size, fitted)
        asked = {name: body[name] for name in _OUTPUT_FIELDS if isinstance(body.get(name), int)}
        return body | {name: min(most, left) for name, most in asked.items()} | {"messages": fitted}
