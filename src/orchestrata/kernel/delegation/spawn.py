"""From an order to a queued child, which has no power that its parent lacks."""

from msgspec.structs import replace

from orchestrata.config.limits import lowered, with_limits
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import Delegated
from orchestrata.domain.requests import Intent
from orchestrata.domain.subagents import Spec
from orchestrata.domain.threads import off_loop, to_the_end
from orchestrata.kernel.brief import Brief, Descent
from orchestrata.kernel.delegation.context import context_for
from orchestrata.kernel.delegation.order import Order, PlaceOf
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tasks import intake
from orchestrata.kernel.tasks.dispatch import Dispatcher
from orchestrata.workspace import refs


async def spawn(
    dispatcher: Dispatcher, parent: LiveRun, place_of: PlaceOf, order: Order, task_id: str
) -> None:
    job, above = parent.job, parent.journal.task
    services, repository = job.services, job.repository
    brief, spec = await _terms(parent, order, task_id)
    place = place_of(parent, None)
    async with place.lock:
        base = await place.tip("")
    child_job, executor = await dispatcher.prepare(brief, repository, base, job.env, order.choice)
    prefix = await off_loop(refs.branch_prefix, repository)
    child = intake.child_task(brief, services.redactor, above, base, prefix)
    child = replace(child, driver=executor.driver, spec=spec, step=order.step, epoch=order.epoch)
    await off_loop(refs.pin, repository, task_id, {refs.BASE: base})
    parent.journal.record(Delegated(task_id, child.agent, child.title))
    journal = Journal(services.ledger, child, parent.journal)
    await to_the_end(dispatcher.enqueue(child_job, journal, executor))


async def respawn(dispatcher: Dispatcher, parent: LiveRun, order: Order, journal: Journal) -> None:
    """Start a child again from its saved work, on today's terms and with fresh attempts."""
    job, child = parent.job, journal.task
    fresh, spec = await _terms(parent, order, child.id)
    old = job.services.briefs.load(child.id)
    news = [text for text in fresh.responses if text not in old.responses]
    brief = replace(
        fresh,
        conversation=old.conversation if old.intent.agent == order.choice.name else None,
        conflicts=old.conflicts,
        feedback="\n\n".join(filter(None, (*news, old.feedback))),
        attempts_before=max(old.attempts_before, journal.judged_attempts),
    )
    its_job, executor = await dispatcher.prepare(
        brief, job.repository, child.base, job.env, order.choice
    )
    journal.parent = parent.journal
    parent.journal.record(Delegated(child.id, order.choice.name, child.title))
    await to_the_end(dispatcher.enqueue(its_job, journal, executor, spec=spec, epoch=order.epoch))


async def _terms(parent: LiveRun, order: Order, task_id: str) -> tuple[Brief, Spec]:
    """The child's brief, and its rights and limits. Raises if the parent may not give them."""
    job, agent = parent.job, order.choice.agent
    if parent.authority.depth >= job.limits.depth:
        raise parent.authority.refuse_delegation(
            f"Delegation may go {job.limits.depth} agents deep, by `limits.depth`."
        )
    intent = _intent(parent, order)
    limits = with_limits(lowered(job.limits, agent.limits), intent.limits)
    token = await parent.authority.delegate(
        order.choice, task_id, tools=order.tools, allow=intent.allow, limits=limits
    )
    hops = job.services.signer.verify(token, task_id).hops
    spec = Spec(
        role=agent.role,
        pattern=order.pattern,
        duty=order.duty,
        model=agent.model,
        context=order.context or agent.context,
        tools=hops[-1].tools,
        trust=agent.trust,
        tokens=limits.tokens,
        usd=limits.usd,
        timeout=limits.timeout,
        depth=len(hops),
        max_depth=limits.depth,
        max_children=limits.children,
    )
    if "edit" not in spec.tools or agent.kind == "direct":
        intent = replace(intent, read_only=True)
    if intent.read_only and order.checks and not order.step:
        raise UsageError(
            "This child can change nothing, so `checks` would not be run.",
            "Leave them out, and name the commands in its task.",
        )
    scope = job.brief.scope if spec.context == "shared" else None
    shown = filter(None, (await context_for(parent, spec.context), order.background))
    descent = Descent(job.brief.task_id, scope, order.checks, "\n\n".join(shown), order.duty)
    responses = job.brief.responses if order.step else ()
    return Brief(
        task_id=task_id, intent=intent, descent=descent, token=token, responses=responses
    ), spec


def _intent(parent: LiveRun, order: Order) -> Intent:
    """Its `checks` stay the user's own, since a program that those name is shown in the sandbox."""
    above, asked = parent.job.brief.intent, order.intent
    text = parent.job.services.redactor.without_held(asked.text)
    return replace(
        asked,
        text=intake.checked_text(text, "Add a test for leap years"),
        agent=order.choice.name,
        checks=above.checks,
        allow=intake.checked_allow(asked.allow, parent.journal.task.checkout) or above.allow,
        labels=above.labels,
        read_only=above.read_only or asked.read_only,
    )
