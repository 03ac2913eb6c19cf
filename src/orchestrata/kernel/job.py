"""A job: a task's brief, resolved against today's configuration and one user's environment."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.config.agents import Choice, choose_agent
from orchestrata.config.load import rule_folders, with_limits
from orchestrata.config.propose import propose_checks
from orchestrata.config.settings import Limits
from orchestrata.config.system import BUBBLEWRAP, locate
from orchestrata.domain.records import Task
from orchestrata.domain.text import some
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.checks import Checker
from orchestrata.kernel.preflight import Preflight
from orchestrata.kernel.services import Services
from orchestrata.kernel.surroundings import Surroundings, named_programs, survey
from orchestrata.policy.facts import TaskFacts
from orchestrata.policy.gates import Gates, rule_files
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.threads import off_loop


class Job(Struct, frozen=True, kw_only=True):
    """`missing` names, for each check that cannot run, the program that it lacks."""

    services: Services
    brief: Brief
    repository: Repository
    choice: Choice
    limits: Limits
    passed_names: tuple[str, ...]
    around: Surroundings
    checker: Checker
    checks: tuple[str, ...]
    missing: dict[str, str]
    gates: Gates
    rule_folders: tuple[Path, ...]
    notices: tuple[str, ...]

    def rule_files(self) -> list[Path]:
        return rule_files(*self.rule_folders)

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


async def plan(
    services: Services, brief: Brief, repository: Repository, base: str, env: Mapping[str, str]
) -> Job:
    """Raises a `UsageError` for whatever is wrong with the configuration or the machine."""
    intent = brief.intent
    configuration = services.configuration(repository, env)
    settings = configuration.settings
    limits = with_limits(settings.limits, intent.limits)
    choice = choose_agent(configuration, intent.agent, env)
    locate(BUBBLEWRAP, env.get("PATH"))
    gates = services.gates(env)
    programs = named_programs(choice.agent, intent.checks or ())
    around = await off_loop(
        survey, settings, limits, programs, repository.checkout, services.state, env
    )
    checker = Checker(services, repository, around)

    named = () if intent.read_only else settings.checks if intent.checks is None else intent.checks
    checks = tuple(await off_loop(propose_checks, repository.checkout)) if named is None else named
    missing = await Preflight(repository, around, checker, base, intent.text).missing(checks)
    notices = []
    if named is None:
        notices += [
            f"`{c}` is not used as a check: the sandbox has no {missing[c]}." for c in missing
        ]
        checks, missing = tuple(check for check in checks if check not in missing), {}
    if withheld := [f"`{power.key}`" for power in configuration.withheld]:
        notices.append(f"The project's {some(withheld)} will apply only after `orchestrata trust`.")

    return Job(
        services=services,
        brief=brief,
        repository=repository,
        choice=choice,
        limits=limits,
        passed_names=settings.sandbox.env,
        around=around,
        checker=checker,
        checks=tuple(dict.fromkeys(checks)),
        missing=missing,
        gates=gates,
        rule_folders=rule_folders(env, repository.checkout),
        notices=tuple(notices),
    )
