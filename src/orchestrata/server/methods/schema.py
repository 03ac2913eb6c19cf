"""The method that describes all the others."""

from typing import Any

from orchestrata.domain.requests import Params
from orchestrata.domain.threads import off_loop
from orchestrata.server import schemas
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("schema.get", token="read")
async def get(caller: Caller, params: Params) -> dict[str, Any]:
    """JSON Schemas of every method and event."""
    return await off_loop(schemas.document)
