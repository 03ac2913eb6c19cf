"""Closing the task of an issue that has ended, with the hook `before_remove` on the way."""

import logging

from msgspec.structs import replace

from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.domain.events import Progress
from orchestrata.domain.issues import Hooks
from orchestrata.domain.places import Env
from orchestrata.domain.records import CLOSED
from orchestrata.domain.requests import Intent
from orchestrata.domain.text import some
from orchestrata.domain.threads import off_loop, to_the_end
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.delivery.publishing import full_env
from orchestrata.kernel.environment.trial import no_agent
from orchestrata.kernel.job import equip
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.hooks import mounts_of, run_hook, variables, variables_of
from orchestrata.kernel.saving import save_work
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.kernel.tasks.planning import plan
from orchestrata.ledger.stamps import new_id
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.repository import Repository

log = logging.getLogger(__name__)


async def close_task(
    kernel: Kernel,
    hooks: Hooks,
    identifier: str,
    task_id: str | None,
    filled: Repository | None,
    env: Env,
) -> None:
    """Run `before_remove`, whose failure stops nothing, and close the task."""
    services = kernel.services
    if filled:
        tasks = services.ledger.tasks(children=False, session_id=_session_of(services, filled))
        here = [task for task in tasks if task.checkout == str(filled.checkout)]
        if others := [t.id for t in here if t.id != task_id and t.status not in CLOSED]:
            raise Blocked(
                f"{filled.checkout} is kept, as {some(others)} still works there.",
                "Approve or reject that first.",
            )
    if task_id is None:
        if filled and hooks.before_remove:
            await _on_a_copy(services, hooks, identifier, None, filled, env)
        return
    async with kernel.holding(task_id) as journal:
        is_open = journal.task.status not in CLOSED
        if is_open:
            await kernel.dispatcher.stop(journal, "cancelled")
        if hooks.before_remove and is_open and journal.task.runs:
            await _on_the_workspace(kernel, hooks, journal, env)
        elif hooks.before_remove and filled:
            await _on_a_copy(services, hooks, identifier, journal, filled, env)
        if is_open:
            await journal.become("rejected")
            await kernel.close(journal)


def _session_of(services: Services, filled: Repository) -> str | None:
    hook_folder = services.hook_folders.of(filled)
    return hook_folder.session.id if hook_folder else None


async def _on_the_workspace(kernel: Kernel, hooks: Hooks, journal: Journal, env: Env) -> None:
    """What the hook changes is saved with the agent's work, which is then no longer verified."""
    services, task = kernel.services, journal.task
    try:
        brief = services.briefs.load(task.id)
        env = full_env(kernel, task.id, env)
        repository = await repository_of(task.checkout, env)
        job = await plan(services, brief, repository, task.base, env)
        job.access.journal = journal
        job = replace(job, around=await job.setup.surroundings(task.base, task.base))
        workspace = services.workspace(task.id, repository)
        await workspace.prepare(task.base, task.commit or task.base, task.branch)
        try:
            mounts = mounts_of(job, workspace)
            await run_hook(job, hooks, "before_remove", mounts, variables_of(task))
        finally:
            await to_the_end(save_work(services, repository, workspace, journal, amend=True))
    except OrchestrataError as error:
        await journal.record(Progress(f"[The hook `before_remove` could not run. {error}]"))
    if journal.task.commit != task.commit:
        await journal.record(verified=False, checks=())


async def _on_a_copy(
    services: Services,
    hooks: Hooks,
    identifier: str,
    journal: Journal | None,
    repository: Repository,
    env: Env,
) -> None:
    """With no agent's workspace left, it gets a clean checkout of what the folder holds."""
    brief = Brief(task_id=new_id("trial"), intent=Intent("-", checks=()))
    own = variables_of(journal.task) if journal else variables(repository.checkout, identifier, "")
    try:
        base = (await off_loop(repository.state)).commit
        job = await plan(
            services, brief, repository, base, env, no_agent(services, repository, env)
        )
        job.access.journal = journal
        job = await equip(job, base)
        async with services.clean_checkout(repository, base, base) as checkout:
            mounts = checkout.mounts(repository.checkout, writable=True)
            failed = await run_hook(job, hooks, "before_remove", mounts, own)
    except OrchestrataError as error:
        failed = services.redactor.redact(str(error))
    finally:
        services.later(off_loop(remove_folder, services.workspaces / brief.task_id))
    if failed:
        log.warning(
            "hook=before_remove outcome=failed workspace=%s reason=%r", repository.checkout, failed
        )
