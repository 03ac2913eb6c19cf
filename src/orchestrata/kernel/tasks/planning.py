"""From a brief to a job. Whatever is missing is an error here, before a task exists."""

from collections.abc import Mapping
from pathlib import Path

from orchestrata.config.agents import Choice, choose_agent, configured_agents
from orchestrata.config.defaults import OWN_AGENTS, TEAM
from orchestrata.config.fleet_values import fleet_variables
from orchestrata.config.limits import lowered, with_limits
from orchestrata.config.load import Configuration, limits_for
from orchestrata.config.propose import propose_checks
from orchestrata.config.providers import key_variables
from orchestrata.config.settings import Settings
from orchestrata.config.system import SANDBOX, locate
from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import some
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.brief import Brief
from orchestrata.kernel.environment.access import Access
from orchestrata.kernel.environment.setup import Setup
from orchestrata.kernel.environment.surroundings import named_programs, survey
from orchestrata.kernel.evidence.checks import Checker
from orchestrata.kernel.job import Job, equip
from orchestrata.kernel.permissions.policies import Policies
from orchestrata.kernel.services import Services
from orchestrata.kernel.tasks.notifying import notices
from orchestrata.kernel.tasks.routing_rules import route
from orchestrata.policy.cedar.rulebook import Rulebook
from orchestrata.workspace.layout import layout_of
from orchestrata.workspace.repository import Repository


async def plan(
    services: Services,
    brief: Brief,
    repository: Repository,
    base: str,
    env: Mapping[str, str],
    choice: Choice | None = None,
) -> Job:
    """Raises a `UsageError` for whatever is wrong with the configuration or the machine."""
    intent = brief.intent
    env = {name: value for name, value in env.items() if name not in brief.withheld}
    configuration = services.configuration(repository, env)
    settings = configuration.settings
    if brief.flow:
        choice = Choice(TEAM, OWN_AGENTS[TEAM], None)
    routed = None if choice or intent.agent else route(settings.routing, intent)
    name = routed.choice if routed else intent.agent
    choice = choice or choose_agent(configuration, name, env, services.lender.logins)
    parent = _parent_of(services, brief)
    limits = lowered(
        parent.limits if parent else limits_for(choice.agent, configuration), choice.agent.limits
    )
    limits = with_limits(limits, intent.limits)
    locate(SANDBOX, env.get("PATH"))
    gates = services.gates(env)
    policies = Policies(
        services, env, repository.checkout, services.hook_folders.project_of(repository)
    )
    rulebook = await policies.rulebook()
    programs = named_programs(choice.agent, intent.checks or ())
    hook_folder, state = services.hook_folders.of(repository), services.state
    around = await off_loop(survey, settings, limits, programs, repository, state, env, hook_folder)
    egress = settings.sandbox.egress
    access = Access(
        services.ledger,
        policies.root,
        egress,
        env,
        choice.login,
        parent.access if parent else None,
    )
    private = services.workspaces / brief.task_id / "setups"
    commands = () if choice.agent.kind == "direct" else settings.setup
    setup = Setup(
        services, repository, access, around, commands, private, parent.origin if parent else None
    )
    named, inherited = _checks(brief, settings, parent)
    checks = await off_loop(propose_checks, repository.checkout) if named is None else named
    added = brief.flow.checks if brief.flow and not intent.read_only else ()
    layout = await off_loop(layout_of, repository, base, base)
    job = Job(
        services=services,
        brief=brief,
        env=env,
        parent=parent,
        origin=parent.origin if parent else base,
        repository=repository,
        choice=choice,
        routed=routed,
        stand_in=_stand_in(configuration, choice, env) if intent.read_only else None,
        limits=limits,
        passed_names=settings.sandbox.env,
        key_variables=key_variables(configuration, env) | fleet_variables(settings),
        submodules=tuple(layout.pins),
        around=around,
        access=access,
        setup=setup,
        checker=Checker(services, repository, setup, access),
        checks_are_proposed=named is None,
        checks=tuple(dict.fromkeys((*checks, *added))),
        inherited=inherited,
        colleagues=tuple(name for name in configured_agents(configuration) if name != choice.name),
        notify=settings.notify,
        gates=gates,
        policies=policies,
        notices=(
            *_untrusted(configuration, rulebook),
            *access.notices(),
            *layout.notices(),
            *notices(settings.notify, env),
        ),
    )
    return job if commands else await equip(job, base)


def _checks(
    brief: Brief, settings: Settings, parent: Job | None
) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """Those that are named, or None if they are to be proposed, and those that a child inherits."""
    intent = brief.intent
    named = () if intent.read_only else settings.checks if intent.checks is None else intent.checks
    own = brief.descent.checks if brief.descent else ()
    inherited = tuple(c for c in parent.checks if c not in own) if parent and named != () else ()
    if parent:
        named = () if intent.read_only else (*inherited, *own)
    return named, inherited


def _parent_of(services: Services, brief: Brief) -> Job | None:
    if brief.descent is None:
        return None
    if parent := services.live.get(brief.descent.parent_id):
        return parent.job
    raise UsageError(f"The run of {brief.descent.parent_id} that it worked for has ended.")


def _untrusted(configuration: Configuration, rulebook: Rulebook) -> list[str]:
    permits = dict.fromkeys(f"permits in {Path(rule.file).name}" for rule in rulebook.withheld)
    keys = some([*(f"`{power.key}`" for power in configuration.withheld), *permits])
    return [f"The project's {keys} will apply only after `orchestrata trust`."] if keys else []


def _stand_in(
    configuration: Configuration, choice: Choice, env: Mapping[str, str]
) -> Choice | None:
    if choice.agent.degrade_to is None:
        return None
    stand_in = choose_agent(configuration, choice.agent.degrade_to, env)
    if stand_in.agent.kind != "direct":
        raise UsageError(
            f"The agent `{choice.name}` degrades to `{stand_in.name}`, which is not `direct`.",
            "Name an agent with `kind: direct`.",
        )
    return stand_in
