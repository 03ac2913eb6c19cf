"""Gives the kernel its executor for teams, which is imported only when a task needs one."""

import asyncio
import importlib

from orchestrata.kernel.executor import Executor
from orchestrata.kernel.job import Job
from orchestrata.kernel.kernel import Kernel


def register(kernel: Kernel) -> None:
    async def hire_team(job: Job) -> Executor:
        await asyncio.to_thread(importlib.import_module, "orchestrata.flows.executor")
        from orchestrata.flows.executor import TeamExecutor

        assert job.brief.flow
        return TeamExecutor(kernel, job, job.brief.flow)

    kernel.services.hire_team = hire_team
