"""Methods on approvals."""

from orchestrata.domain import authority as rq
from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded
from orchestrata.domain.records import Approval, ApprovalStatus
from orchestrata.domain.text import one_line
from orchestrata.kernel.permissions import auditing
from orchestrata.kernel.permissions.approvals import Pending
from orchestrata.kernel.permissions.policies import local_user
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE

_NOTE_CHARS = 1_000


@TABLE.add("approval.list", token="read")
async def list_approvals(caller: Caller, params: rq.ListApprovals) -> list[Approval]:
    """The newest first."""
    ledger, status = caller.ledger, "pending" if params.pending else None
    if params.task is None:
        root = caller.session.project_root if caller.in_project and not params.everywhere else None
        found = ledger.approvals(project_root=root, status=status, limit=params.limit)
    else:
        family = [selection.named_task(caller, params.task)]
        for task in family:
            family += ledger.tasks(parent_id=task.id)
        found = [each for t in family for each in ledger.approvals(task_id=t.id, status=status)]
        found.sort(key=lambda each: each.requested, reverse=True)
    return [_in_full(caller, each) for each in found[: params.limit]]


@TABLE.add("approval.get", token="read")
async def get(caller: Caller, params: rq.OneApproval) -> Approval:
    return _in_full(caller, selection.named_approval(caller, params.approval))


@TABLE.add("approval.approve", token="full")
async def approve(caller: Caller, params: rq.OneApproval) -> Approval:
    pending = await _pending(caller, params)
    if pending.approval.second_factor:
        try:
            await caller.prove(" ".join(pending.approval.reasons))
        except SecondFactorNeeded:
            raise
        except OrchestrataError as error:
            task = selection.named_task(caller, pending.approval.task_id)
            more = {"approval_id": pending.approval.id, "reasons": (error.cause,)}
            entry = auditing.entry(task, "authorisation", "second factor", "denied", **more)
            await caller.ledger.writer.write(entry)
            raise
    return await _resolve(caller, pending, "approved", "")


@TABLE.add("approval.deny", token="full")
async def deny(caller: Caller, params: rq.DenyApproval) -> Approval:
    note = one_line(params.reason, _NOTE_CHARS)
    return await _resolve(caller, await _pending(caller, params), "denied", note)


def _in_full(caller: Caller, approval: Approval) -> Approval:
    pending = caller.kernel.services.approvals.get(approval.id)
    return pending.approval if pending else approval


async def _pending(caller: Caller, params: rq.OneApproval) -> Pending:
    name = selection.named_approval(caller, params.approval).id
    if pending := caller.kernel.services.approvals.get(name):
        return pending
    await caller.ledger.writer.write()
    raise _final(selection.named_approval(caller, name))


async def _resolve(caller: Caller, pending: Pending, status: ApprovalStatus, note: str) -> Approval:
    is_first = pending.resolve(status, local_user(), note)
    await caller.ledger.writer.write()
    if not is_first:
        raise _final(pending.approval)
    return pending.approval


def _final(approval: Approval) -> OrchestrataError:
    return OrchestrataError(f"{approval.id} is already {approval.status}, and that cannot change.")
