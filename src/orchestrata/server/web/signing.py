"""Signing a browser in and out. No cookie is used, as every port of a host would be sent it."""

import msgspec
from aiohttp import web

from orchestrata.domain.errors import Forbidden
from orchestrata.kernel.services import Services
from orchestrata.server.loopback import bearer_in
from orchestrata.server.network.tokens import tokens_of
from orchestrata.server.web.tickets import tickets_of

PATH = "/session"


async def answer(services: Services, request: web.BaseRequest) -> web.Response:
    """POST trades the `Ticket` header for a token, and DELETE revokes the bearer's token."""
    tokens, held = tokens_of(services), bearer_in(request.headers.get("Authorization", ""))
    if request.method == "DELETE":
        if token := tokens.holder_of(held):
            await tokens.revoke(token.name)
        return web.Response(status=204)
    if request.method != "POST":
        return web.Response(status=405, headers={"Allow": "POST, DELETE"})
    try:
        signed_in = await tickets_of(services).redeem(request.headers.get("Ticket", ""), held)
    except Forbidden as error:
        return web.Response(status=403, text=str(error))
    body, headers = msgspec.json.encode(signed_in), {"Cache-Control": "no-store"}
    return web.Response(body=body, content_type="application/json", headers=headers)
