"""What a worker is told of a run. It holds nothing of the user's environment, and no token."""

import hashlib
import os

from msgspec.structs import replace

from orchestrata.domain.threads import off_loop
from orchestrata.fleet.shipping import Shipping
from orchestrata.fleet.wire.messages import Assignment, Source
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.running.oversight import Oversight
from orchestrata.workspace.layout import Part, layout_of
from orchestrata.workspace.settings import CORE, excludes

# Stands for a login that is on another machine.
A_LOGIN = "@fleet"


async def assign(
    oversight: Oversight, shipping: Shipping, *, interrupted: bool, free_only: bool
) -> Assignment:
    """It also tells `shipping` which commits the worker may fetch."""
    job, journal = oversight.live.job, oversight.live.journal
    task, brief = journal.task, job.brief
    assert journal.run
    own, *submodules = parts = (
        await off_loop(layout_of, job.repository, task.base, task.base)
    ).parts
    commits = tuple(dict.fromkeys(filter(None, (task.commit, task.base, job.origin))))
    sources = await off_loop(
        lambda: (_source(own, commits), *(_source(part, (part.base,)) for part in submodules))
    )
    shipping.repositories = {part.path: part.repository for part in parts}
    shipping.offered = {commit for source in sources for commit in source.commits}
    before = job.services.ledger.run(task.runs[-2]) if task.runs[1:] else None
    shape = (os.uname().nodename, task.checkout, [(each.path, each.sparse) for each in sources])
    return Assignment(
        task=replace(task, login=A_LOGIN if job.access.has_login else None, checks=()),
        run=journal.run,
        brief=Brief(
            task_id=task.id,
            intent=replace(brief.intent, checks=(), limits={}, pattern=None),
            responses=brief.responses,
            feedback=brief.feedback,
            hooks=None if job.parent else brief.hooks,
        ),
        interrupted=interrupted,
        continues=before is not None and before.commit == task.commit,
        store=hashlib.sha256(ascii(shape).encode()).hexdigest()[:16],
        sources=sources,
        origin=job.origin,
        setup=job.setup.commands,
        taint=await job.setup.unapproved_work_in(job.origin) if job.setup.commands else None,
        checks=job.checks,
        limits=job.limits,
        allowances=oversight.budget.allowances(),
        free_only=free_only,
        shell=oversight.shell,
        may_edit=oversight.may_edit,
        tools=oversight.tools.listing(),
    )


def _source(part: Part, commits: tuple[str, ...]) -> Source:
    repository, (name, email) = part.repository, part.repository.identity
    settings = {k: value for key in CORE if (value := repository.settings.get(k := f"core.{key}"))}
    settings |= {"user.name": name, "user.email": email}
    if repository.is_partial:
        settings["remote.origin.promisor"] = "true"
    return Source(
        part.path, commits, settings, excludes(repository), repository.sparse, bool(repository.lfs)
    )
