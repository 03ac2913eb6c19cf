"""Methods on the second factor."""

from orchestrata.domain import totp as rq
from orchestrata.domain.requests import Params
from orchestrata.kernel.permissions.policies import local_user
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("totp.show", token="read")
async def show(caller: Caller, params: Params) -> rq.FactorStatus:
    return caller.kernel.services.second_factor.status()


@TABLE.add("totp.enrol")
async def enrol(caller: Caller, params: Params) -> rq.Enrolment:
    return await caller.kernel.services.second_factor.begin(local_user())


@TABLE.add("totp.confirm")
async def confirm(caller: Caller, params: rq.Code) -> rq.FactorStatus:
    await caller.kernel.services.second_factor.confirm(params.code)
    return await show(caller, params)


@TABLE.add("totp.remove")
async def remove(caller: Caller, params: Params) -> rq.FactorStatus:
    await caller.kernel.services.second_factor.remove()
    return await show(caller, params)
