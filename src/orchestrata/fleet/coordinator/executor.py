"""The executor for an agent of kind `fleet`."""

import math
import random
import time
from collections.abc import Collection, Mapping

from orchestrata.config.providers import require_trust
from orchestrata.config.settings import Agent
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.events import GovernanceBlocked, Progress
from orchestrata.domain.threads import off_loop
from orchestrata.domain.work import Candidate
from orchestrata.fleet.coordinator.finding import able, find_worker
from orchestrata.fleet.coordinator.hub import Hub, hub_of
from orchestrata.fleet.coordinator.remote_run import Refused, RemoteRun
from orchestrata.fleet.wire.fleet import fleet_of
from orchestrata.kernel.contained import may_edit, shell_guard
from orchestrata.kernel.executor import ExhaustedAfar, Interrupted
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.restrictions import require_honoured
from orchestrata.workspace.clone import origin_of


async def hire(kernel: Kernel, job: Job, env: Mapping[str, str]) -> "FleetExecutor":
    services = kernel.services
    require_honoured(job, shell_guard(job), may_edit(job), UsageError)
    configuration = services.configuration(job.repository, env)
    for key in ("redis", "fleet"):
        require_trust(configuration, key)
    settings = configuration.settings
    fleet = await off_loop(fleet_of, settings, env, services.redactor)
    role = settings.roles.get(job.choice.agent.role or "")
    return FleetExecutor(hub_of(services, fleet), free_only=bool(role and role.free_only))


class FleetExecutor:
    driver = "fleet"
    routing = None

    def __init__(self, hub: Hub, *, free_only: bool) -> None:
        self._hub = hub
        self._free_only = free_only
        self._resting: dict[str, float] = {}

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        services, task_id = job.services, journal.task.id
        if origin_of(services.workspaces / task_id):
            # A local agent had the task before, and would come back to files that are out of date.
            await services.workspace(task_id, job.repository).release()
        async with services.scheduler.away(task_id):
            with self._hub.in_use():
                try:
                    return await self._on_a_willing_worker(job, journal, interrupted)
                except Interrupted as lost:
                    journal.record(Progress(f"[{lost} Another run goes on from the saved work.]"))
                    raise

    async def _on_a_willing_worker(
        self, job: Job, journal: Journal, interrupted: bool
    ) -> Candidate:
        agent, refusals = job.choice.agent, dict[str, str]()
        while True:
            # An envelope cannot leave a worker out, so it then names one of the others.
            others = self._others(agent, refusals) if refusals or self._resting else []
            if refusals and not others:
                journal.record(GovernanceBlocked(tuple(refusals.values())))
                raise Blocked(" ".join(refusals.values()))
            target = random.choice(others) if others else agent.target
            granted = await find_worker(self._hub, journal, target, agent.agent, job.limits.timeout)
            try:
                run = RemoteRun(job, journal, granted)
                return await run.to_its_end(interrupted, self._free_only)
            except Refused as refused:
                refusals[granted.worker] = str(refused)
            except ExhaustedAfar as spent:
                self._resting[granted.worker] = spent.until or math.inf
                soonest = (
                    0 if self._others(agent, refusals) else min(self._resting.values(), default=0)
                )
                spent.until = None if soonest == math.inf else soonest
                raise
            finally:
                granted.link.close()

    def _others(self, agent: Agent, unwilling: Collection[str]) -> list[str]:
        now = time.time()
        self._resting = {name: until for name, until in self._resting.items() if until > now}
        workers = able(self._hub, agent.target, agent.agent)
        return [name for name in workers if name not in (*unwilling, *self._resting)]
