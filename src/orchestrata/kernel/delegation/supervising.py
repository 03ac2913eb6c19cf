"""Seeing a child through: to its verdict, into its parent's work, and to its output."""

import functools

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.events import Returned
from orchestrata.domain.records import Task
from orchestrata.domain.threads import patiently
from orchestrata.domain.underway import Over
from orchestrata.kernel.delegation.order import PlaceOf
from orchestrata.kernel.delegation.output import output_of
from orchestrata.kernel.delivery.landing import Landing
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tasks import lifecycle
from orchestrata.kernel.tasks.planning import plan


async def see_through(kernel: Kernel, parent: LiveRun, place_of: PlaceOf, task_id: str) -> None:
    """A change that no longer fits the parent's work goes back to the child's agent."""
    services, job = kernel.services, parent.job
    for tries_left in reversed(range(job.limits.attempts)):
        await kernel.dispatcher.settled(task_id)
        async with kernel.holding(task_id) as journal:
            child = journal.task
            if not (child.commit and lifecycle.is_approvable(child)):
                return
            brief = services.briefs.load(task_id)
            journal.parent = parent.journal
            # Once landed, the parent's gate must see whether a person should review it.
            journal.record(output=output_of(services.ledger, child))
            target = place_of(parent, child.base)
            replan = functools.partial(plan, services, brief, job.repository, child.base, job.env)
            try:
                async with target.lock:
                    landing = Landing(job.repository, journal, target, replan, patiently)
                    sent_back = await landing.land(child.commit)
            except OrchestrataError as error:
                if child.step:
                    # Its work has passed, so the team's next run has only to land it.
                    raise
                await journal.become("blocked", reasons=(str(error),))
                return
            if not sent_back:
                return
            if not tries_left:
                await journal.record(Over(task_id))
                return
            await kernel.dispatcher.send_back(journal, sent_back, job.env)


async def conclude(kernel: Kernel, parent: LiveRun, task_id: str) -> Task:
    """Stop it if it still runs or waits. A team's child that is not done is kept, to go on."""
    async with kernel.holding(task_id) as journal:
        if not (journal.task.step and lifecycle.is_approvable(journal.task)):
            await kernel.stop(journal, journal.task.reasons)
        output = output_of(kernel.services.ledger, kernel.stored(task_id))
        parent.journal.record(Returned(task_id, journal.task.status, output))
        await journal.record(output=output)
        if lifecycle.is_done(journal.task) or not journal.task.step:
            await kernel.close(journal)
    return kernel.stored(task_id)
