"""The method on the fleet's workers."""

from orchestrata.config.providers import require_trust
from orchestrata.domain.extras import needing
from orchestrata.domain.fleet import WorkerView
from orchestrata.domain.requests import Params
from orchestrata.domain.threads import off_loop
from orchestrata.server.caller import Caller
from orchestrata.server.methods.roles import configuration_of
from orchestrata.server.methods.table import TABLE


@TABLE.add("fleet.list", token="read")
async def workers(caller: Caller, params: Params) -> list[WorkerView]:
    await off_loop(needing, "fleet", "orchestrata.fleet.coordinator.status")
    from orchestrata.fleet.coordinator import status
    from orchestrata.fleet.wire.fleet import fleet_of

    configuration, redactor = configuration_of(caller), caller.kernel.services.redactor
    for key in ("redis", "fleet"):
        require_trust(configuration, key)
    return await status.workers(
        await off_loop(fleet_of, configuration.settings, caller.env, redactor)
    )
