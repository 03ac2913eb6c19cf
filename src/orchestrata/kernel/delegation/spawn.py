"""From an agent's request to a queued child, which has no power that its parent lacks."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from orchestrata.config.agents import Choice, choose_agent
from orchestrata.config.load import lowered
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Delegated
from orchestrata.domain.requests import Intent, Params
from orchestrata.domain.subagents import Spec
from orchestrata.domain.threads import off_loop, to_the_end
from orchestrata.kernel import intake
from orchestrata.kernel.brief import Brief, Descent
from orchestrata.kernel.delegation.context import context_for
from orchestrata.kernel.delegation.parent_workspace import ParentWorkspace
from orchestrata.kernel.dispatch import Dispatcher
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.live import LiveRun
from orchestrata.kernel.tokens import Token
from orchestrata.workspace import refs

_Few = Annotated[tuple[str, ...], Meta(max_length=32)]


class Delegation(Params, frozen=True):
    agent: str
    task: Annotated[str, Meta(description="All that the agent needs to know.")]
    read_only: Annotated[bool, Meta(description="For an answer, and no change.")] = False
    allow: Annotated[_Few, Meta(description="Globs of the only paths it may change.")] = ()
    checks: Annotated[_Few, Meta(description="Shell commands that its work must pass.")] = ()
    tools: Annotated[_Few, Meta(description="Its only tools. By default, all that you have.")] = ()
    context: Annotated[
        Literal["default", "isolated", "fork", "shared"],
        Meta(description="With fork or shared, it is shown your conversation."),
    ] = "default"


async def spawn(dispatcher: Dispatcher, parent: LiveRun, request: Delegation, task_id: str) -> None:
    job, above = parent.job, parent.journal.task
    services, repository = job.services, job.repository
    configuration = services.configuration(repository, job.env)
    try:
        choice = choose_agent(configuration, request.agent, job.env, services.lender.logins)
    except UsageError as error:
        raise parent.authority.refuse_delegation(str(error)) from None
    intent = _intent(parent, request)
    limits = lowered(job.limits, choice.agent.limits)
    for check in request.checks:
        await parent.authority.require("shell", check)
    token = await parent.authority.delegate(
        choice, task_id, tools=request.tools or None, allow=intent.allow, limits=limits
    )
    spec = _spec(request, choice, services.signer.verify(token, task_id))
    if "edit" not in spec.tools or choice.agent.kind == "direct":
        intent = replace(intent, read_only=True)

    await services.ledger.writer.write()
    scope = job.brief.scope if spec.context == "shared" else None
    descent = Descent(above.id, scope, request.checks, context_for(parent, spec.context))
    brief = Brief(task_id=task_id, intent=intent, descent=descent, token=token)
    workspace = ParentWorkspace(parent)
    async with workspace.lock:
        base = await workspace.tip()
    child_job, executor = await dispatcher.prepare(brief, repository, base, job.env)
    prefix = await off_loop(refs.branch_prefix, repository)
    child = intake.child_task(child_job, executor.driver, above, base, prefix, spec)
    await off_loop(refs.pin, repository, task_id, {refs.BASE: base})
    parent.journal.record(Delegated(task_id, child.agent, child.title))
    journal = Journal(services.ledger, child, parent.journal)
    await to_the_end(dispatcher.enqueue(child_job, journal, executor))


def _intent(parent: LiveRun, request: Delegation) -> Intent:
    """Its `checks` stay the user's own, since a program that those name is shown in the sandbox."""
    above = parent.job.brief.intent
    intake.checked_checks(request.checks)
    text = parent.job.services.redactor.without_held(request.task)
    return Intent(
        text=intake.checked_text(text, "Add a test for leap years"),
        agent=request.agent,
        checks=above.checks,
        allow=intake.checked_allow(request.allow, parent.journal.task.checkout) or above.allow,
        labels=above.labels,
        read_only=above.read_only or request.read_only,
    )


def _spec(request: Delegation, choice: Choice, token: Token) -> Spec:
    agent, limits = choice.agent, token.hops[-1].limits
    return Spec(
        role=agent.role,
        model=agent.model,
        context=agent.context if request.context == "default" else request.context,
        tools=token.hops[-1].tools,
        trust=agent.trust,
        tokens=limits.tokens,
        usd=limits.usd,
        timeout=limits.timeout,
        depth=len(token.hops),
        max_depth=limits.depth,
        max_children=limits.children,
    )
