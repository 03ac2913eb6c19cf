"""Methods that turn the network's listeners on and off, and manage their tokens."""

from orchestrata.domain import remote as rq
from orchestrata.domain.requests import Params
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE
from orchestrata.server.network.switch import listeners_of
from orchestrata.server.network.tokens import tokens_of


@TABLE.add("listener.start")
async def start(caller: Caller, params: rq.Listen) -> rq.ListenerStatus:
    """It stays on, in every later daemon too, until `listener.stop`."""
    return await listeners_of(caller.kernel, caller.activity).start(params, caller.env)


@TABLE.add("listener.stop")
async def stop(caller: Caller, params: rq.StopListening) -> list[rq.ListenerStatus]:
    await listeners_of(caller.kernel, caller.activity).stop(params.transport)
    return await list_listeners(caller, params)


@TABLE.add("listener.list")
async def list_listeners(caller: Caller, params: Params) -> list[rq.ListenerStatus]:
    return listeners_of(caller.kernel, caller.activity).statuses()


@TABLE.add("token.create")
async def create(caller: Caller, params: rq.NewToken) -> rq.Minted:
    return await tokens_of(caller.kernel.services).create(params)


@TABLE.add("token.list")
async def list_tokens(caller: Caller, params: Params) -> list[rq.Token]:
    return tokens_of(caller.kernel.services).listed()


@TABLE.add("token.revoke")
async def revoke(caller: Caller, params: rq.OneToken) -> rq.Token:
    """Its open connections are closed."""
    return await tokens_of(caller.kernel.services).revoke(params.name)
