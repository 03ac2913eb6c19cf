"""Every call passes here. Its token's scope is checked, and Cedar judges any that changes state."""

import copy
from pathlib import Path
from typing import Any

import msgspec

from orchestrata.domain.audit import AuditEntry
from orchestrata.domain.authority import OneApproval
from orchestrata.domain.errors import Forbidden, OrchestrataError, SecondFactorNeeded, UsageError
from orchestrata.domain.records import Task
from orchestrata.domain.remote import PLACE_PARAMETER
from orchestrata.domain.requests import CODE_PARAMETER, OneTask
from orchestrata.kernel.permissions.policies import Policies, local_user
from orchestrata.kernel.tools.registry import BadArguments
from orchestrata.ledger.stamps import now
from orchestrata.policy.cedar.requests import Needs, Request
from orchestrata.server import placing, selection
from orchestrata.server.caller import OPENING, Caller
from orchestrata.server.methods import TABLE
from orchestrata.server.stalls import unless_stalled

# Policies govern a method unless a read-only token may call it, or its name ends in one of these.
_READING_VERBS = frozenset(
    {"get", "list", "show", "search", "watch", "review", "settings", "uncommitted"}
    | {"open", "check", "explain", "verify", "report"}
)
# No policy, broken or a stranger's, may keep a user from stopping something.
_STOPPING_METHODS = (
    "task.cancel",
    "approval.deny",
    "daemon.stop",
    "freeauto.stop",
    "listener.stop",
    "token.revoke",
)
# These do the same by another name, so a policy on the one must hold for the other.
_SAME_AS: dict[str, tuple[str, ...]] = {
    "board.approve_review": ("task.approve",),
    "page.invite": ("listener.start", "token.create"),
    **dict.fromkeys(("roadmap.create", "council.start", "build.start"), ("task.create",)),
}


def is_governed(method: str) -> bool:
    reads = TABLE.scopes.get(method) == "read" or method.rpartition(".")[2] in _READING_VERBS
    return not reads and method not in _STOPPING_METHODS


def governed_methods() -> tuple[str, ...]:
    return tuple(filter(is_governed, TABLE.entries))


async def call(method: str, caller: Caller, arguments: dict[str, Any]) -> Any:
    """What every transport calls. Any method takes a code and a place, for that one call."""
    if method not in TABLE.entries:
        return await TABLE.call(method, caller, arguments)
    _admit(method, caller)
    if is_governed(method):
        caller.ledger.writer.require_writable()
    goes_on = is_governed(method) or method in _STOPPING_METHODS
    return await unless_stalled(caller, _call(method, caller, arguments), goes_on=goes_on)


async def _call(method: str, caller: Caller, arguments: dict[str, Any]) -> Any:
    code, place = arguments.pop(CODE_PARAMETER, None), arguments.pop(PLACE_PARAMETER, None)
    if not isinstance(place, str | None):
        raise BadArguments(f"`{PLACE_PARAMETER}` must be a string.")
    params, writer = TABLE.parse(method, arguments), caller.ledger.writer
    if method != OPENING:
        caller = copy.copy(caller)
        caller.code = None if code is None else str(code)
        if caller.token or place is not None:
            await placing.put(caller, place, _task_named(caller, params))
    if not is_governed(method):
        if caller.token and method in _STOPPING_METHODS:
            # The entry is written with what the method records, and so cannot delay the stop.
            task = _task_named(caller, params)
            root = task.project_root if task else caller.policies.root
            writer.along(_allowed(method, caller, root, task))
        return await TABLE.entries[method].handler(caller, params)
    try:
        await _authorise(method, caller, params)
        return await TABLE.entries[method].handler(caller, params)
    finally:
        if writer.backlog:
            await writer.write()


def _admit(method: str, caller: Caller) -> None:
    if caller.token and method not in TABLE.scopes:
        raise Forbidden(
            f"`{method}` is served on the Unix socket only.", "Use the orchestrata command."
        )
    if caller.only_reads and TABLE.scopes[method] != "read":
        raise Forbidden(
            f"The token is read-only, and `{method}` needs a full one.",
            "Make one with `orchestrata token create NAME --full`.",
        )


async def _authorise(method: str, caller: Caller, params: msgspec.Struct) -> None:
    if not caller.env:
        raise UsageError("No session is open.", "Call `session.open` first, with an environment.")
    task = _task_named(caller, params)
    policies = caller.policies
    if task:
        # Its own project's policies apply, wherever the command is run.
        services = caller.kernel.services
        policies = Policies(services, caller.env, Path(task.checkout), task.project_root)
    entry = _allowed(method, caller, policies.root, task)
    try:
        for action in (method, *_SAME_AS.get(method, ())):
            await _require(action, caller, params, policies)
    except SecondFactorNeeded:
        raise
    except OrchestrataError as error:
        caller.ledger.writer.along(
            msgspec.structs.replace(entry, outcome="denied", reasons=(error.cause,))
        )
        raise
    if caller.has_proved:
        detail = f"{entry.detail} and a code" if entry.detail else "with a code"
        await caller.ledger.writer.write(msgspec.structs.replace(entry, detail=detail))
    else:
        caller.ledger.writer.along(entry)


def _allowed(method: str, caller: Caller, root: str, task: Task | None) -> AuditEntry:
    return AuditEntry(
        ts=now(),
        kind="authorisation",
        action=method,
        outcome="allowed",
        user=local_user(),
        project_root=root or None,
        task_id=task.id if task else None,
        detail=f"with the token {caller.token.name}" if caller.token else "",
    )


async def _require(method: str, caller: Caller, params: msgspec.Struct, policies: Policies) -> None:
    """The user's own command counts as their approval, so only a code can be lacking."""
    rulebook = await policies.rulebook()
    detail = msgspec.json.encode(params).decode()
    request = Request(action=method, user=policies.user(), project=policies.project, detail=detail)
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
