"""From an assignment to a job, under this machine's own settings and rules."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.limits import lowered
from orchestrata.config.load import Configuration
from orchestrata.config.settings import REMOTE_KINDS, Agent, Limits
from orchestrata.domain.errors import Blocked, UsageError
from orchestrata.domain.places import state_folder
from orchestrata.fleet.wire.letters import Envelope
from orchestrata.fleet.wire.messages import Assignment, HoldsLogin
from orchestrata.fleet.worker.relaying import RelayedBudget, RelayingJournal
from orchestrata.kernel.admission import may_execute
from orchestrata.kernel.agents import keys
from orchestrata.kernel.agents.hiring import hire
from orchestrata.kernel.environment.setup import Setup
from orchestrata.kernel.executor import Executor
from orchestrata.kernel.job import Job, equip
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.running.oversight import Oversight
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.planning import plan
from orchestrata.workspace.repository import Repository

# A task brings these. The others are the machine's own.
_OF_THE_TASK = ("timeout", "tokens", "usd", "tokens_per_run", "usd_per_run")
_BRANCH = re.compile(r"[\w-]+(/[\w-]+)*")


class Refusal(Blocked):
    """This machine's rules or settings do not let it run."""


class _Setup(Setup):
    """Only the coordinator knows which work the user has approved."""

    taint: str | None = None

    async def unapproved_work_in(self, base: str) -> str | None:
        return self.taint


def require_sound(assignment: Assignment, envelope: Envelope) -> None:
    """The names in an assignment become paths here, so each must be harmless as one."""
    task = assignment.task
    folders = {name for source in assignment.sources[1:] for name in source.path.split("/")}
    if not (
        task.id == assignment.brief.task_id == envelope.task_id
        and task.runs[-1:] == (envelope.run_id,)
        and _BRANCH.fullmatch(task.branch)
        and assignment.sources
        and {task.base, task.commit or task.base} <= set(assignment.sources[0].commits)
        and not assignment.sources[0].path
        and not folders & {"", ".", "..", ".git"}
    ):
        raise Refusal("Its assignment is malformed.")


async def admit(
    services: Services,
    env: Mapping[str, str],
    assignment: Assignment,
    journal: RelayingJournal,
    repository: Repository,
    agent: str | None,
    conversation: str | None,
) -> tuple[Job, Executor]:
    """Raises a `UsageError` or a `Refusal` if it may not run here."""
    configuration = services.own_configuration(env)
    intent = replace(assignment.brief.intent, agent=agent)
    brief = replace(assignment.brief, intent=intent, conversation=conversation)
    job = await plan(services, brief, repository, assignment.task.base, env)
    choice = job.choice
    if choice.agent.kind in REMOTE_KINDS:
        raise UsageError(f"Its agent `{choice.name}` would pass the task on.", "Name another.")
    if assignment.free_only and not (choice.models and all(each.free for each in choice.models)):
        raise UsageError(f"The role is free-only, and `{choice.name}` is not known to be free.")
    limits = _limits(configuration, choice.agent, assignment.limits)
    hidden = (*job.around.profile.hidden, Path(state_folder(env)).resolve())
    around = replace(job.around, profile=replace(job.around.profile, limits=limits, hidden=hidden))
    job = replace(job, limits=limits, around=around)
    executor = await hire(job, env)
    keys.sort_environment(job, env)
    asked = replace(job, checks=assignment.checks)
    if refusals := await may_execute(asked, journal, journal.task.attempts, RelayedBudget):
        raise Refusal(" ".join(refusals))
    await services.briefs.save(brief)
    job.access.journal = journal
    if choice.login:
        journal.peer.tell(HoldsLogin())
    journal.record(login=choice.login.name if choice.login else journal.task.login)
    services.lender.tokens_in(journal.task)
    return job, executor


async def equipped(
    job: Job, assignment: Assignment, oversee: Callable[[LiveRun], Oversight]
) -> Job:
    """Run the project's `setup`, and never the one in this machine's own settings."""
    commands = () if job.choice.agent.kind == "direct" else assignment.setup
    private = job.services.workspaces / job.brief.task_id / "setups"
    setup = _Setup(
        job.services, job.repository, job.access, job.around, commands, private, assignment.origin
    )
    setup.taint = assignment.taint
    job = replace(job, setup=setup, equipped=not commands, oversee=oversee)
    return await equip(job, assignment.task.base)


def _limits(configuration: Configuration, agent: Agent, given: Limits) -> Limits:
    """The task's limits, or this machine's where they are lower.

    Nobody is at a worker, so it does not `wait` for an approval that its own policy asks for.
    """
    own = configuration.settings.limits
    caps = {n: getattr(own, n) for n in _OF_THE_TASK if f"limits.{n}" in configuration.written}
    limits = replace(own, wait=0, **{name: getattr(given, name) for name in _OF_THE_TASK})
    machine = {name: getattr(given, name) for name in ("memory", "disk", "processes")}
    lower = {name: cap for name, cap in machine.items() if cap != getattr(Limits(), name)}
    return lowered(lowered(limits, caps | lower), agent.limits)
