"""The method that finds and probes models."""

from orchestrata.domain.discovery import Discover, Discovered
from orchestrata.domain.threads import imported
from orchestrata.server.caller import Caller
from orchestrata.server.methods.roles import configuration_of
from orchestrata.server.methods.table import TABLE


@TABLE.add("models.discover")
async def discover_models(caller: Caller, params: Discover) -> Discovered:
    await imported("orchestrata.kernel.agents.discovery")
    from orchestrata.kernel.agents.discovery import discover

    services, configuration = caller.kernel.services, configuration_of(caller)
    return await caller.while_here(discover(services, configuration, caller.env, params))
