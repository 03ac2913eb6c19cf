"""Recovery: a new daemon first finishes or undoes whatever the last one left.

Each step here can itself be cut short, and run again.
"""

import contextlib
import logging
from collections.abc import AsyncIterator

from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.domain.records import ACTIVE, CLOSED
from orchestrata.domain.threads import off_loop
from orchestrata.domain.underway import Applying, Calling, Over, SentBack
from orchestrata.kernel.agents.owner_budget import event_of
from orchestrata.kernel.delivery.landing import record_landed
from orchestrata.kernel.delivery.user_checkout import UserCheckout
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions.approvals import expire_leftovers
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.brief_changes import undo_unfinished
from orchestrata.kernel.tasks.cleanup import is_wanted, repository_of, salvage, storage_of, sweep
from orchestrata.kernel.tasks.failures import reason_for
from orchestrata.ledger.stamps import named_by_us

MAX_CRASHES = 5
_ORPHANED = "The daemon stopped while its parent waited for it."

log = logging.getLogger(__name__)


async def recover(kernel: Kernel) -> None:
    """Nothing is queued until every task's work has been saved."""
    services, ledger = kernel.services, kernel.services.ledger
    workspaces, checkouts = map(named_by_us, (services.workspaces, services.checkouts))
    undo_unfinished(services)
    await expire_leftovers(services)
    for calling in ledger.underway(Calling):
        await _charge(services, calling)
    left = ledger.tasks(statuses=(*ACTIVE, "waiting"))[::-1]
    left.sort(key=lambda task: task.parent_id is None)
    journals = [j for task in left if _was_at_work(j := Journal(ledger, task))]
    for journal in journals:
        async with _blocking(journal):
            await _save(services, journal)
    for applying in ledger.underway(Applying):
        await _finish_landing(kernel, applying)
    for journal in journals:
        if journal.task.status != "blocked":
            async with _blocking(journal):
                await _go_on(kernel, journal)
    for why in ledger.underway(SentBack):
        await _send_back(kernel, why)
    closed = await _close_finished(kernel)
    services.later(sweep(services, [w for w in workspaces if w.name not in closed], checkouts))


def _was_at_work(journal: Journal) -> bool:
    return journal.task.status in ACTIVE or journal.is_running


@contextlib.asynccontextmanager
async def _blocking(journal: Journal) -> AsyncIterator[None]:
    """An error blocks this one task, and does not keep the daemon from starting."""
    try:
        yield
    except Exception as error:
        journal.end_run("interrupted")
        await journal.become("blocked", reasons=(reason_for(error, journal.task.id),))


async def _charge(services: Services, calling: Calling) -> None:
    """Charge a call that was in flight. Its provider bills it, though we read no reply."""
    ledger, journal = services.ledger, None
    for task in reversed(ledger.lineage(calling.owner)):
        journal = Journal(ledger, task, journal)
    ledger.writer.along(Over(calling.id))
    if journal:
        await journal.charge(calling.call)
    else:
        await ledger.writer.write(event_of(calling.owner, calling.call))


async def _save(services: Services, journal: Journal) -> None:
    """Count the crash, and then save the work: saving this task may be what crashes us."""
    brief = services.briefs.load(journal.task.id)
    if journal.is_running or journal.task.status == "running":
        brief.crashes += 1
        await services.briefs.save(brief)
    if brief.crashes <= MAX_CRASHES:
        await salvage(services, journal)
    if (crashes := brief.crashes) >= MAX_CRASHES:
        brief.crashes = 0
        await services.briefs.save(brief)
        raise Blocked(
            f"The daemon died {crashes} times while this task ran, with no verdict in between.",
            "Its work is kept; `orchestrata resume` tries again.",
        )


async def _go_on(kernel: Kernel, journal: Journal) -> None:
    """Queue the task again. A child is cancelled: its parent starts another if it needs one."""
    if journal.task.parent_id:
        await kernel.dispatcher.interrupt(journal)
        await journal.become("cancelled", reasons=(_ORPHANED,))
    else:
        await kernel.dispatcher.take_up(journal)


async def _finish_landing(kernel: Kernel, applying: Applying) -> None:
    """If the target cannot be looked at, the next daemon tries again."""
    services, task = kernel.services, kernel.stored(applying.id)
    try:
        if task.status not in (*ACTIVE, *CLOSED) and await _has_arrived(kernel, applying):
            await record_landed(Journal(services.ledger, task), applying)
        else:
            await services.ledger.writer.write(Over(task.id))
    except (OrchestrataError, OSError) as error:
        log.warning("Whether %s has landed is not known: %s", task.id, error)


async def _has_arrived(kernel: Kernel, applying: Applying) -> bool:
    """Whether the target has the change. For a child any part counts, so that its holds apply."""
    services, task = kernel.services, kernel.stored(applying.id)
    env = services.briefs.load(task.id).env
    if task.parent_id is None:
        checkout = UserCheckout(await repository_of(task.checkout, env), task)
        return await off_loop(checkout.has, applying.base, applying.commit)
    parent, changes = kernel.stored(task.parent_id), (await storage_of(services, task, env)).changes
    own = await off_loop(changes, applying.base, applying.commit)
    found = await off_loop(changes, applying.base, parent.commit or parent.base)
    return bool({each.path for each in own} & {each.path for each in found})


async def _send_back(kernel: Kernel, why: SentBack) -> None:
    journal = Journal(kernel.services.ledger, kernel.stored(why.id))
    async with _blocking(journal):
        if await kernel.dispatcher.tell_if_sent_back(journal):
            await _go_on(kernel, journal)
    await kernel.services.ledger.writer.write(Over(why.id))


async def _close_finished(kernel: Kernel) -> set[str]:
    """Finish closing tasks. A brief is deleted last, so an ended task with one is half closed."""
    services, closed = kernel.services, set()
    for task_id in services.briefs.ids():
        task = services.ledger.task(task_id)
        if task and not is_wanted(services, task) and services.briefs.has(task_id):
            journal = Journal(services.ledger, task)
            if task.status == "waiting" or (task.status == "resolved" and task.commit):
                await journal.become("cancelled", reasons=(_ORPHANED,))
            await kernel.close(journal)
            closed |= {task_id, *(child.id for child in services.ledger.tasks(parent_id=task_id))}
    return closed
