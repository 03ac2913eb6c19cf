"""The third layer, for the user's own calls: each method that changes something passes here."""

from pathlib import Path
from typing import Any

import msgspec

from orchestrata.domain.authority import AuditEntry, OneApproval
from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded, UsageError
from orchestrata.domain.records import Task
from orchestrata.domain.requests import CODE_PARAMETER, OneTask
from orchestrata.kernel.charter import Charter, local_user
from orchestrata.kernel.stamps import now
from orchestrata.policy.cedar.requests import Needs, Request
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods import TABLE

# A method only reads if its name ends in one of these. So a new one is governed unless it says so.
_READING = frozenset(
    {"get", "list", "show", "search", "watch", "review", "settings", "uncommitted"}
    | {"open", "check", "explain", "verify", "report"}
)
# No policy, broken or a stranger's, may keep a user from stopping something.
_BRAKES = ("task.cancel", "approval.deny", "daemon.stop", "freeauto.stop")
# These do the same by another name, so a policy on the one must hold for the other.
_ALSO = {
    "board.approve_review": "task.approve",
    **dict.fromkeys(("roadmap.create", "council.start", "build.start"), "task.create"),
}


def is_governed(method: str) -> bool:
    return method.rpartition(".")[2] not in _READING and method not in _BRAKES


def governed_methods() -> tuple[str, ...]:
    return tuple(filter(is_governed, TABLE.entries))


async def call(method: str, caller: Caller, arguments: dict[str, Any]) -> Any:
    """What every transport calls. Any method takes a code, which serves that one call."""
    code = arguments.pop(CODE_PARAMETER, None)
    caller.code, caller.has_proved = None if code is None else str(code), False
    if method not in TABLE.entries or not is_governed(method):
        return await TABLE.call(method, caller, arguments)
    params, writer = TABLE.parse(method, arguments), caller.ledger.writer
    try:
        await _authorise(method, caller, params)
        return await TABLE.entries[method].handler(caller, params)
    finally:
        if writer.backlog:
            await writer.write()


async def _authorise(method: str, caller: Caller, params: msgspec.Struct) -> None:
    if not caller.env:
        raise UsageError("No session is open.", "Call `session.open` first, with an environment.")
    task = _task_named(caller, params)
    charter = caller.charter
    if task:
        # Its own project's policies apply, wherever the command is run.
        services = caller.kernel.services
        charter = Charter(services, caller.env, Path(task.checkout), task.project_root)
    entry = AuditEntry(
        ts=now(),
        kind="authorisation",
        action=method,
        outcome="allowed",
        user=local_user(),
        project_root=charter.root or None,
        task_id=task.id if task else None,
    )
    try:
        for action in filter(None, (method, _ALSO.get(method))):
            await _require(action, caller, params, charter)
    except SecondFactorNeeded:
        raise
    except OrchestrataError as error:
        caller.ledger.writer.along(
            msgspec.structs.replace(entry, outcome="denied", reasons=(error.cause,))
        )
        raise
    if caller.has_proved:
        await caller.ledger.writer.write(msgspec.structs.replace(entry, detail="with a code"))
    else:
        caller.ledger.writer.along(entry)


async def _require(method: str, caller: Caller, params: msgspec.Struct, charter: Charter) -> None:
    """To give a command is to approve it, so only a second factor can be lacking."""
    rulebook = await charter.rulebook()
    detail = msgspec.json.encode(params).decode()
    request = Request(action=method, user=charter.user(), project=charter.project, detail=detail)
    await rulebook.ready_for(request)
    decision = rulebook.decide(request)
    if decision.needs is Needs.REFUSED:
        raise OrchestrataError(f"`{method}` was refused. {' '.join(decision.reasons)}")
    if decision.needs is Needs.SECOND_FACTOR:
        await caller.prove(" ".join(decision.reasons))


def _task_named(caller: Caller, params: msgspec.Struct) -> Task | None:
    if isinstance(params, OneApproval):
        return caller.ledger.task(selection.named_approval(caller, params.approval).task_id)
    if isinstance(params, OneTask) and params.task is not None:
        return selection.named_task(caller, params.task)
    return None
