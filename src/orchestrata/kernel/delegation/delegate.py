"""The tool `delegate`: start a child, wait for it, and land its work in the parent's workspace."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from orchestrata.config.agents import choose_agent
from orchestrata.config.tools import TOOLS
from orchestrata.domain.errors import UsageError
from orchestrata.domain.requests import Intent, Params
from orchestrata.domain.text import one_line
from orchestrata.domain.threads import to_the_end
from orchestrata.kernel.delegation.context import transcript
from orchestrata.kernel.delegation.order import Order
from orchestrata.kernel.delegation.parent_workspace import ParentWorkspace
from orchestrata.kernel.delegation.spawn import spawn
from orchestrata.kernel.delegation.supervising import conclude, see_through
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tasks import intake
from orchestrata.models.compaction.cut import cut

_SHARED_TOKENS = 8_000
_NAMES = f"Choose from {', '.join(TOOLS)}."
_Few = Annotated[tuple[str, ...], Meta(max_length=32)]


class Delegation(Params, frozen=True):
    agent: str
    task: Annotated[str, Meta(description="All that the agent needs to know.")]
    read_only: Annotated[bool, Meta(description="For an answer, and no change.")] = False
    allow: Annotated[_Few, Meta(description="Globs of the only paths it may change.")] = ()
    checks: Annotated[_Few, Meta(description="Shell commands that its work must pass.")] = ()
    tools: Annotated[_Few, Meta(description=f"Its only tools, if not all of yours. {_NAMES}")] = ()
    context: Annotated[
        Literal["default", "isolated", "fork", "shared"],
        Meta(
            extra_json_schema={"type": "string"},
            description="With fork or shared, it is shown your conversation.",
        ),
    ] = "default"


async def delegate(kernel: Kernel, parent: LiveRun, request: Delegation) -> dict[str, object]:
    """However this ends, the child has stopped by then, with its work saved."""
    ledger, most = kernel.services.ledger, parent.job.limits.children
    if len(parent.children) >= most:
        raise parent.authority.refuse_delegation(f"A run may have {most} children.")
    parent.children.add(task_id := kernel.services.new_task_id())
    try:
        order = await _order(parent, request)
        await spawn(kernel.dispatcher, parent, ParentWorkspace, order, task_id)
        async with parent.waits.aside():
            await see_through(kernel, parent, ParentWorkspace, task_id)
    finally:
        if ledger.task(task_id):
            child = await to_the_end(conclude(kernel, parent, task_id))
        else:
            parent.children.discard(task_id)
    result = {name: getattr(child, name) for name in ("id", "status", "verified", "reasons")}
    if child.status == "cancelled" and not child.reasons:
        result["reasons"] = ["The user cancelled it."]
    if child.spec and child.spec.context == "shared":
        result["context"] = cut(transcript(ledger, task_id), _SHARED_TOKENS)
    return {**result, **msgspec.to_builtins(child.output)}


async def _order(parent: LiveRun, request: Delegation) -> Order:
    job = parent.job
    for tool in request.tools:
        if tool not in TOOLS:
            raise UsageError(f"There is no tool `{one_line(tool, 80)}`.", _NAMES)
    configuration, logins = job.policies.configuration(), job.services.lender.logins
    try:
        choice = choose_agent(configuration, request.agent, job.env, logins)
    except UsageError as error:
        raise parent.authority.refuse_delegation(str(error)) from None
    is_paid = choice.login or not all(model.free for model in choice.models)
    if is_paid and job.choice.lineup and job.choice.lineup.free_only:
        raise parent.authority.refuse_delegation(
            f"Your role is free-only, and `{choice.name}` is not known to be free."
        )
    for check in intake.checked_checks(request.checks) or ():
        await parent.authority.require("shell", check)
    return Order(
        choice=choice,
        intent=Intent(request.task, allow=request.allow, read_only=request.read_only),
        checks=request.checks,
        tools=request.tools or None,
        context=None if request.context == "default" else request.context,
    )
