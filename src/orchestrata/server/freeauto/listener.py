"""FreeAuto's HTTP side: who may call it, and its two routes."""

import asyncio
import socket

from aiohttp import web

from orchestrata.domain.errors import OrchestrataError
from orchestrata.kernel.services import Services
from orchestrata.models.bounded_server import BoundedServer
from orchestrata.models.endpoints import Refused, error_response
from orchestrata.models.gateway import Gateway
from orchestrata.server import loopback
from orchestrata.server.freeauto.completions import Completions
from orchestrata.server.freeauto.keyring import Keyring

# Further calls wait their turn before their bodies are read, which bounds the memory.
MAX_CALLS_IN_FLIGHT = 16

_CLOSING_SECONDS = 0.05
# Clients retry a 5xx for minutes in silence, and show this one at once.
_NOT_SET_UP = 424


class Listener:
    def __init__(self, services: Services, gateway: Gateway, keyring: Keyring, token: str) -> None:
        self.token = token
        self.port = 0
        self._keyring = keyring
        self._completions = Completions(services, gateway, keyring)
        self._turns = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        # A call ends with its client, so that a local model stops working on it.
        server = BoundedServer(self._answer, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=_CLOSING_SECONDS)

    async def open(self, bound: socket.socket) -> None:
        self.port = bound.getsockname()[1]
        await self._runner.setup()
        await web.SockSite(self._runner, bound).start()

    async def close(self) -> None:
        await self._runner.cleanup()
        await self._completions.settle()

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            self._admit(request)
            return await self._route(request)
        except OrchestrataError as error:
            return error_response("openai", Refused(_NOT_SET_UP, str(error)))
        except Refused as refused:
            return error_response("openai", refused)

    def _admit(self, request: web.BaseRequest) -> None:
        match loopback.refusal(request.headers, self.port, self.token):
            case 401, _:
                cure = "`orchestrata freeauto status` names the file that holds it."
                raise Refused(
                    401, f"The API key is not FreeAuto's token. {cure}", "invalid_api_key"
                )
            case int(status), str(reason):
                raise Refused(status, reason)

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        match request.method, request.path.split("/")[1:]:
            case "POST", ["v1", "chat", "completions"]:
                async with self._turns:
                    return await self._completions.answer(request)
            case "GET", ["v1", "models"]:
                roles = (await self._keyring.configuration()).settings.roles
                return web.json_response({"object": "list", "data": list(map(_as_model, roles))})
            case "GET", ["v1", "models", role]:
                self._completions.require_role(await self._keyring.configuration(), role)
                return web.json_response(_as_model(role))
        raise Refused(404, "FreeAuto serves GET /v1/models and POST /v1/chat/completions.")


def _as_model(role: str) -> dict[str, object]:
    return {"id": role, "object": "model", "created": 0, "owned_by": "orchestrata"}
