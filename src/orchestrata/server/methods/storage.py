"""Methods on what is kept on disk."""

from msgspec.structs import replace

from orchestrata.config.units import parse_duration, parse_flag
from orchestrata.domain import storage as rq
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE
from orchestrata.server.upkeep import upkeep_of


@TABLE.add("storage.gc")
async def collect(caller: Caller, params: rq.Collect) -> rq.Collected:
    bounds = caller.kernel.services.own_configuration(caller.env).settings.storage
    if params.older_than is not None:
        bounds = replace(bounds, keep=parse_flag("--older-than", params.older_than, parse_duration))
    upkeep = upkeep_of(caller.kernel)
    return await caller.while_here(upkeep.collect(caller.env, bounds, params.dry_run))
