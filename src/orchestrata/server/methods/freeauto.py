"""Methods that turn FreeAuto on and off."""

from orchestrata.domain.freeauto import FreeAutoStatus, StartFreeAuto
from orchestrata.domain.requests import Params
from orchestrata.server.caller import Caller
from orchestrata.server.freeauto.switch import freeauto_of
from orchestrata.server.methods.table import TABLE


@TABLE.add("freeauto.start")
async def start(caller: Caller, params: StartFreeAuto) -> FreeAutoStatus:
    await freeauto_of(caller.kernel.services).start(params.port, caller.env)
    return await status(caller, params)


@TABLE.add("freeauto.stop")
async def stop(caller: Caller, params: Params) -> None:
    await freeauto_of(caller.kernel.services).stop()


@TABLE.add("freeauto.show")
async def status(caller: Caller, params: Params) -> FreeAutoStatus:
    return await freeauto_of(caller.kernel.services).status(caller.env)
