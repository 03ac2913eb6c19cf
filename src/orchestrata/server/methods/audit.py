"""Methods on the audit chain."""

from orchestrata.domain import audit as rq
from orchestrata.domain.requests import Params
from orchestrata.domain.threads import off_loop
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("audit.verify", token="read")
async def verify(caller: Caller, params: Params) -> rq.Verification:
    return await caller.while_here(caller.ledger.audit.verify())


@TABLE.add("audit.list", token="read")
async def list_entries(caller: Caller, params: rq.ListAudit) -> list[rq.AuditEntry]:
    """The latest entries, the oldest of them first."""
    task_id = None if params.task is None else selection.named_task(caller, params.task).id
    return (await off_loop(caller.ledger.audit.newest, task_id, params.limit))[::-1]
