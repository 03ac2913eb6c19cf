"""A job: a task's brief, resolved against today's configuration and one user's environment."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from orchestrata.config.agents import Choice
from orchestrata.config.settings import Limits, Notify
from orchestrata.domain.events import Chosen
from orchestrata.domain.records import Task
from orchestrata.domain.subagents import Duty
from orchestrata.domain.text import some
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.environment.access import Access
from orchestrata.kernel.environment.preflight import Preflight
from orchestrata.kernel.environment.setup import Setup
from orchestrata.kernel.environment.surroundings import Surroundings
from orchestrata.kernel.evidence.checks import Checker
from orchestrata.kernel.permissions.policies import Policies
from orchestrata.kernel.services import Services
from orchestrata.policy.facts import TaskFacts
from orchestrata.policy.gates import Gates, rule_files
from orchestrata.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrata.kernel.running.live import LiveRun
    from orchestrata.kernel.running.oversight import Oversight


class Job(Struct, frozen=True, kw_only=True):
    """`missing` names, for each check that cannot run, the program that it lacks.

    A job with `setup` commands is not `equipped` at first: only what they install can tell which
    checks will run. A child has a `parent`, and may leave its `inherited` checks failing if they
    fail on its base. `origin` is the user's commit that the whole family works on. A fleet worker
    sets `oversee`, so that its harness answers to the coordinator.

    `choice` is its agent, `routed` the reason if a rule picked that one, and `stand_in` the agent
    that it may degrade to. `around` is what its sandboxes hold, and `access` what they may reach.
    """

    services: Services
    brief: Brief
    env: dict[str, str]
    parent: "Job | None"
    origin: str
    repository: Repository
    choice: Choice
    routed: Chosen | None
    stand_in: Choice | None
    limits: Limits
    passed_names: tuple[str, ...]
    key_variables: dict[str, str]
    submodules: tuple[str, ...]
    around: Surroundings
    access: Access
    setup: Setup
    checker: Checker
    equipped: bool = False
    checks_are_proposed: bool
    checks: tuple[str, ...]
    inherited: tuple[str, ...]
    missing: dict[str, str] = field(default_factory=dict)
    gates: Gates
    policies: Policies
    notices: tuple[str, ...]
    notify: Notify
    colleagues: tuple[str, ...]
    oversee: "Callable[[LiveRun], Oversight] | None" = None

    @property
    def root(self) -> "Job":
        return self.parent.root if self.parent else self

    @property
    def duty(self) -> Duty | None:
        return self.brief.descent.duty if self.brief.descent else None

    def allowlists(self) -> list[tuple[str, ...]]:
        """A path may change only if it matches each of them."""
        own = [self.brief.intent.allow] if self.brief.intent.allow else []
        return [*dict.fromkeys([*(self.parent.allowlists() if self.parent else ()), *own])]

    def rule_files(self) -> list[Path]:
        return rule_files(*self.policies.folders)

    def facts(self, task: Task, attempt: int) -> TaskFacts:
        intent = self.brief.intent
        return TaskFacts(
            id=task.id,
            text=intent.text,
            project=task.project,
            agent=self.choice.name,
            harness=self.choice.agent.kind,
            model=self.choice.agent.model,
            labels=intent.labels,
            allow=intent.allow,
            checks=self.checks,
            read_only=intent.read_only,
            attempt=attempt,
            missing_commands=tuple(self.missing.items()),
        )


async def equip(job: Job, base: str) -> Job:
    """Run `setup` on the base, if it has not been, and find which checks can run there."""
    if job.equipped:
        return job
    around = await job.setup.surroundings(base, base)
    preflight = Preflight(job.repository, around, job.checker, base, job.brief.intent.text)
    missing = await preflight.missing(job.checks)
    job = replace(job, around=around, equipped=True)
    if edited := some(job.setup.dropped_edits):
        notice = f"`setup` changed {edited}. Its edits to tracked files are not kept."
        job = replace(job, notices=(*job.notices, notice))
    if not job.checks_are_proposed:
        return replace(job, missing=missing)
    dropped = [f"`{c}` is not used as a check: the sandbox has no {missing[c]}." for c in missing]
    checks = tuple(check for check in job.checks if check not in missing)
    return replace(job, checks=checks, notices=(*job.notices, *dropped))
