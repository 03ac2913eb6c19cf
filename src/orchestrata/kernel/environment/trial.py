"""Running a project's checks on its own commit, to see whether they work in the sandbox."""

from collections.abc import Mapping

from orchestrata.config.agents import Choice, choose_agent
from orchestrata.config.settings import Agent
from orchestrata.domain.errors import UsageError
from orchestrata.domain.project import Trial
from orchestrata.domain.records import CheckResult
from orchestrata.domain.requests import Intent
from orchestrata.domain.text import tail
from orchestrata.domain.threads import off_loop
from orchestrata.egress.policy import Refusal
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.environment.trial_causes import causes_of
from orchestrata.kernel.job import equip
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.planning import plan
from orchestrata.ledger.stamps import new_id
from orchestrata.workspace.checkout import remove_folder
from orchestrata.workspace.repository import Repository

_OUTPUT_CHARS = 1_000


async def try_checks(
    services: Services, repository: Repository, env: Mapping[str, str]
) -> list[Trial]:
    """Exactly as a task would run them, `setup` included. No agent starts."""
    base = (await off_loop(repository.state)).commit
    brief = Brief(task_id=new_id("trial"), intent=Intent("-"))
    try:
        job = await plan(
            services, brief, repository, base, env, no_agent(services, repository, env)
        )
        job = await equip(job, base)
        trials = [
            Trial(check, False, (f"The sandbox has no `{program}`. Install it, or add `setup`.",))
            for check, program in job.missing.items()
        ]
        job.access.refusals.clear()
        ended: list[tuple[CheckResult, list[Refusal]]] = []

        def note(result: CheckResult) -> None:
            ended.append((result, list(job.access.refusals)))
            job.access.refusals.clear()

        await job.checker.run([c for c in job.checks if c not in job.missing], base, base, note)
    finally:
        services.later(off_loop(remove_folder, services.workspaces / brief.task_id))
    for result, refused in ended:
        causes = (
            () if result.passed else await off_loop(causes_of, job, result.output, refused, env)
        )
        output = "" if result.passed else tail(result.output, _OUTPUT_CHARS)
        trials.append(
            Trial(result.command, result.passed, causes, services.redactor.redact(output))
        )
    return trials


def no_agent(services: Services, repository: Repository, env: Mapping[str, str]) -> Choice:
    """A placeholder, or the default agent if it has a login: that limits what checks reach."""
    configuration = services.configuration(repository, env)
    try:
        choice = choose_agent(configuration, None, env, services.lender.logins)
    except UsageError:
        return Choice("none", Agent("command"), None)
    return choice if choice.login else Choice("none", Agent("command"), None)
