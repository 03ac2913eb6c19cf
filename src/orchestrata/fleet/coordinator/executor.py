"""The executor for an agent of kind `fleet`."""

from collections.abc import Mapping

from orchestrata.config.providers import require_trust
from orchestrata.config.settings import Agent
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.events import GovernanceBlocked, Progress
from orchestrata.domain.threads import off_loop
from orchestrata.domain.work import Candidate
from orchestrata.fleet.coordinator.finding import find_worker
from orchestrata.fleet.coordinator.hub import Hub, hub_of
from orchestrata.fleet.coordinator.remote_run import Refused, RemoteRun
from orchestrata.fleet.coordinator.shortlist import Shortlist
from orchestrata.fleet.wire.fleet import fleet_of
from orchestrata.kernel.executor import ExhaustedRemotely, Interrupted
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions.restrictions import require_honoured
from orchestrata.kernel.permissions.shell_and_edit import may_edit, shell_guard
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
    hub = hub_of(services, fleet)
    return FleetExecutor(hub, job.choice.agent, free_only=bool(role and role.free_only))


class FleetExecutor:
    driver = "fleet"
    routing = None

    def __init__(self, hub: Hub, agent: Agent, *, free_only: bool) -> None:
        self._hub = hub
        self._free_only = free_only
        self._shortlist = Shortlist(hub, agent)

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
        shortlist = self._shortlist
        shortlist.refusals.clear()
        while shortlist.has_someone_to_ask():
            granted = await find_worker(self._hub, journal, shortlist, job.limits.timeout)
            try:
                run = RemoteRun(job, journal, granted)
                return await run.to_its_end(interrupted, self._free_only)
            except Refused as refused:
                shortlist.refusals[granted.worker] = str(refused)
            except ExhaustedRemotely as spent:
                shortlist.rest(granted.worker, spent)
                if shortlist.willing():
                    raise ExhaustedRemotely(str(spent), 0) from None
                raise shortlist.first_back() or spent from None
            finally:
                granted.link.close()
        if resting := shortlist.first_back():
            raise resting
        journal.record(GovernanceBlocked(reasons := tuple(shortlist.refusals.values())))
        raise Blocked(" ".join(reasons))
