"""Gives the kernel the executors of the layers above it, each imported when a task needs it."""

import asyncio
import functools
from collections.abc import Mapping

from orchestrata.domain.extras import needing
from orchestrata.kernel.executor import Executor
from orchestrata.kernel.job import Job
from orchestrata.kernel.kernel import Kernel

# By the agent's `kind`: the extra that it needs, and a module with `async hire(kernel, job, env)`.
_MODULES = {
    "irc": ("all", "orchestrata.fleet.irc.executor"),
    "fleet": ("fleet", "orchestrata.fleet.coordinator.executor"),
    "team": ("all", "orchestrata.flows.executor"),
}


def register(kernel: Kernel) -> None:
    for kind, (extra, module) in _MODULES.items():
        kernel.services.executors[kind] = functools.partial(_hire, kernel, extra, module)


async def _hire(
    kernel: Kernel, extra: str, name: str, job: Job, env: Mapping[str, str]
) -> Executor:
    module = await asyncio.to_thread(needing, extra, name)
    executor: Executor = await module.hire(kernel, job, env)
    return executor
