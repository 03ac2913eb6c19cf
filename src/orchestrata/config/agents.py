"""Choose the agent for a task, and fill in what its configuration leaves out."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.defaults import built_in
from orchestrata.config.harness import Harness
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.load import Configuration
from orchestrata.config.logins import Login, Logins
from orchestrata.config.providers import lacks_key, provider_named, require_trust
from orchestrata.config.roles import ANY_API, Lineup, Model, lineup_for, role_named
from orchestrata.config.settings import Agent, Provider
from orchestrata.config.spelling import suggest
from orchestrata.config.system import which
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import expanded


class Choice(Struct, frozen=True):
    """The agent for a task. With a `login`, `provider` gets no traffic, and only sets prices.

    `lineup` is set if the agent's role decides its models. Its first is the agent's `model`.
    """

    name: str
    agent: Agent
    provider: Provider | None
    login: Login | None = None
    lineup: Lineup | None = None

    @property
    def models(self) -> tuple[Model, ...]:
        if self.lineup:
            return self.lineup.models
        if self.provider and self.agent.provider:
            return (Model(self.agent.provider, self.provider),)
        return ()


def choose_agent(
    configuration: Configuration,
    name: str | None,
    env: Mapping[str, str],
    logins: Logins | None = None,
) -> Choice:
    """The named agent, else the default, else the only configured one, else a ready harness."""
    if name is None:
        name = configuration.settings.default_agent
    if name is None and len(configured := configured_agents(configuration)) == 1:
        name = configured[0]
    if name is None:
        return _first_ready(configuration, env, logins)
    return _choose(configuration, name, env, logins)


def default_or_problem(
    configuration: Configuration, env: Mapping[str, str], logins: Logins
) -> tuple[str | None, str | None]:
    """The name of the agent that a task gets if it names none, or else why there is none."""
    try:
        return choose_agent(configuration, None, env, logins).name, None
    except UsageError as error:
        return None, str(error)


def fallbacks_of(configuration: Configuration, name: str) -> list[str]:
    """The agent's fallback, that one's fallback, and so on. Two agents may name each other."""
    chain = [name]
    while (
        next_one := resolved_agent(configuration, chain[-1], {}).fallback
    ) and next_one not in chain:
        if next_one not in (known := _agent_names(configuration)):
            raise UsageError(
                f"The agent `{chain[-1]}` falls back to `{next_one}`, which is not defined.",
                suggest(next_one, known),
            )
        chain.append(next_one)
    return chain[1:]


def installed_harnesses(env: Mapping[str, str]) -> dict[str, str]:
    """The path of each harness that is on the caller's PATH, by kind."""
    return {kind: path for kind in HARNESSES if (path := which(kind, env.get("PATH", "")))}


def _agent_names(configuration: Configuration) -> list[str]:
    keys = (power.key.partition(".") for power in configuration.withheld)
    withheld = [name for section, _, name in keys if section == "agents"]
    return list(dict.fromkeys([*configuration.settings.agents, *withheld]))


def configured_agents(configuration: Configuration) -> list[str]:
    names = _agent_names(configuration)
    return [name for name in names if f"agents.{name}" in configuration.written]


def _choose(
    configuration: Configuration, name: str, env: Mapping[str, str], logins: Logins | None
) -> Choice:
    agent = resolved_agent(configuration, name, env)
    if agent.kind == "fleet":
        return Choice(name, agent, None)
    if agent.role and (lineup := _lineup(configuration, name, agent, agent.role, env)):
        main = lineup.models[0]
        agent = replace(agent, provider=main.source, model=main.name)
        return Choice(name, agent, main.provider, lineup=lineup)
    if agent.provider is None and (harness := HARNESSES.get(agent.kind)):
        if logins and (login := logins.serving(name, agent)):
            return Choice(name, agent, built_in().providers[harness.provider], login)
        agent = replace(agent, provider=harness.provider)
    if agent.provider is None:
        return Choice(name, agent, None)
    provider = provider_named(configuration, agent.provider, env, f"The agent `{name}`")
    if harness := HARNESSES.get(agent.kind):
        _require_api(harness, name, agent.provider, provider)
        agent = replace(agent, model=agent.model or _default_model(harness, name, agent.provider))
    return Choice(name, agent, provider)


def _lineup(
    configuration: Configuration, name: str, agent: Agent, role_name: str, env: Mapping[str, str]
) -> Lineup | None:
    """None if the role is only a label: the agent has its own model, or the role has none."""
    role, harness = role_named(configuration, role_name), HARNESSES.get(agent.kind)
    if agent.model:
        return _own_if_free(configuration, name, agent, env) if role.free_only else None
    if not (role.model or role.free_only or agent.kind == "direct"):
        return None
    apis = harness.apis if harness else ANY_API
    return lineup_for(configuration, role_name, env, apis=apis, near=agent.provider)


def _own_if_free(
    configuration: Configuration, name: str, agent: Agent, env: Mapping[str, str]
) -> Lineup:
    if source := agent.provider:
        provider = provider_named(configuration, source, env, f"The agent `{name}`")
        if harness := HARNESSES.get(agent.kind):
            _require_api(harness, name, source, provider)
        if (model := Model(source, provider, agent.model)).free:
            return Lineup((model,), free_only=True)
    raise UsageError(
        f"The role `{agent.role}` is free-only, and the model of `{name}` is not known to be free.",
        f"Remove `agents.{name}.model`, so that the role's models are used.",
    )


def _require_api(harness: Harness, agent: str, name: str, provider: Provider) -> None:
    if provider.api not in harness.apis:
        raise UsageError(
            f"The agent `{agent}` runs {harness.title}, which speaks the "
            f"{' or '.join(harness.apis)} API, "
            f"but its provider `{name}` serves the {provider.api} API.",
            f"Give the agent a provider with `api: {harness.apis[0]}`.",
        )


def _default_model(harness: Harness, agent: str, provider: str) -> str | None:
    if harness.models is None:
        return None
    if provider not in harness.models:
        raise UsageError(
            f"The agent `{agent}` runs {harness.title}, which has no default model "
            f"for the provider `{provider}`.",
            f"Set `agents.{agent}.model` to one that it serves.",
        )
    return harness.models[provider] or None


def resolved_agent(configuration: Configuration, name: str, env: Mapping[str, str]) -> Agent:
    require_trust(configuration, f"agents.{name}")
    agent = configuration.settings.agents.get(name)
    if agent is None:
        raise UsageError(
            f"There is no agent named `{name}`.", suggest(name, _agent_names(configuration))
        )
    command = tuple(expanded(word, env) for word in agent.command)
    return replace(agent, command=command or (agent.kind,))


def _first_ready(
    configuration: Configuration, env: Mapping[str, str], logins: Logins | None
) -> Choice:
    keyless = []
    for kind in HARNESSES:
        if which(resolved_agent(configuration, kind, env).command[0], env.get("PATH", "")):
            choice = _choose(configuration, kind, env, logins)
            if missing_key(choice, env) is None:
                return choice
            keyless.append(choice)
    configured = configured_agents(configuration)
    others = f" Or choose one of {', '.join(configured)} with --agent." if configured else ""
    if keyless:
        titles = " and ".join(HARNESSES[each.agent.kind].title for each in keyless)
        cure = key_cure(keyless[0], env)
        raise UsageError(f"Found {titles}, but no API key and no login.", f"{cure}{others}")
    installs = ", ".join(f"`{harness.install}`" for harness in HARNESSES.values())
    raise UsageError("No harness is on your PATH.", f"Install one of them: {installs}.{others}")


def missing_key(choice: Choice, env: Mapping[str, str]) -> str | None:
    return lacks_key(choice.provider, env) if choice.provider and not choice.login else None


def key_cure(choice: Choice, env: Mapping[str, str]) -> str:
    export, agent = f"`export {missing_key(choice, env)}=...`", choice.agent
    if agent.kind not in HARNESSES or agent.provider != HARNESSES[agent.kind].provider:
        return f"Run {export} and try again."
    name = agent.kind if agent.command == (agent.kind,) else choice.name
    return f"Run `orchestrata login {name}` to use your subscription, or {export}."
