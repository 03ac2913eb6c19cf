"""Choosing a job's executor, and making sure that it has its program and its key."""

import os
from collections.abc import Mapping

from orchestrata.config.agents import Choice, fallbacks_of
from orchestrata.config.harnesses import HARNESSES
from orchestrata.domain.errors import UsageError
from orchestrata.drivers.registry import driver_for
from orchestrata.kernel.agents.direct import DirectExecutor, WithStandIn
from orchestrata.kernel.agents.routing import routing_for
from orchestrata.kernel.executor import Executor
from orchestrata.kernel.job import Job
from orchestrata.kernel.local import LocalExecutor
from orchestrata.kernel.permissions.restrictions import require_honoured
from orchestrata.kernel.permissions.shell_and_edit import may_edit, shell_guard


async def hire(job: Job, env: Mapping[str, str], *, anew: bool = True) -> Executor:
    """Raises a `UsageError` for what is missing, unless a stand-in may take the task.

    A task that starts `anew` tries an account that was out of credit.
    """
    if job.choice.agent.fallback:
        fallbacks_of(job.services.configuration(job.repository, env), job.choice.name)
    executor = await _executor(job, env)
    if anew and executor.routing:
        job.services.health.give_another_chance(executor.routing.routes)
    return executor


async def _executor(job: Job, env: Mapping[str, str]) -> Executor:
    if hire_other := job.services.executors.get(job.choice.agent.kind):
        return await hire_other(job, env)
    if job.choice.agent.kind == "direct":
        return await _direct(job, job.choice, env)
    require_honoured(job, shell_guard(job), may_edit(job), UsageError)
    if job.stand_in is None:
        return await _local(job, env)
    own: Executor | str
    try:
        own = await _local(job, env)
    except UsageError as error:
        own = error.cause
    return WithStandIn(own, await _direct(job, job.stand_in, env))


async def _local(job: Job, env: Mapping[str, str]) -> LocalExecutor:
    agent = job.choice.agent
    if not _is_installed(job, agent.command[0]):
        harness = HARNESSES.get(agent.kind)
        raise UsageError(
            f"The agent `{job.choice.name}` needs `{agent.command[0]}`, which is not installed.",
            f"Install it with `{harness.install}`." if harness else "Put its folder on PATH.",
        )
    routing = await routing_for(job.choice, job.services.redactor, env)
    return LocalExecutor(driver_for(agent.kind), routing)


def _is_installed(job: Job, program: str) -> bool:
    """One in the project, or one that `setup` may bring, is found or missed at its launch."""
    if "/" in program:
        return not os.path.isabs(program) or os.path.exists(program)
    return bool(job.around.which(program) or job.setup.commands)


async def _direct(job: Job, choice: Choice, env: Mapping[str, str]) -> DirectExecutor:
    routing = await routing_for(choice, job.services.redactor, env)
    if routing is None or not job.brief.intent.read_only:
        raise UsageError(
            f"The agent `{choice.name}` has no tools, so it can answer but cannot change anything.",
            "Add --read-only, or choose another agent.",
        )
    return DirectExecutor(choice, routing, env)
