"""The method that opens the web page."""

from orchestrata.domain.page import Invitation, OpenPage
from orchestrata.domain.remote import RPC_PATH
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE
from orchestrata.server.network.switch import listeners_of
from orchestrata.server.web.tickets import tickets_of


@TABLE.add("page.invite")
async def invite(caller: Caller, params: OpenPage) -> Invitation:
    """Turns the WebSocket listener on, and gives an address that signs one browser in."""
    listeners = listeners_of(caller.kernel, caller.activity)
    status = await listeners.start(listeners.continued("websocket", params.port), caller.env)
    origin = status.url.replace("ws", "http", 1).removesuffix(RPC_PATH)
    ticket = tickets_of(caller.kernel.services).issue(caller.session if caller.in_project else None)
    return Invitation(origin, f"{origin}/#ticket={ticket}")
