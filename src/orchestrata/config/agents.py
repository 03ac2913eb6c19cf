"""Choose the agent for a task, and fill in what its configuration leaves out."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.defaults import BASE_URL_VARIABLES, HARNESSES, Harness, built_in
from orchestrata.config.load import PROJECT_FILE, Configuration
from orchestrata.config.logins import Login, Logins
from orchestrata.config.settings import Agent, Provider
from orchestrata.config.spelling import suggest
from orchestrata.config.system import which
from orchestrata.config.values import URL_CURE, clean_url
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import expanded


class Choice(Struct, frozen=True):
    """With a `login`, the provider gets no traffic, and tells only whose prices apply."""

    name: str
    agent: Agent
    provider: Provider | None
    login: Login | None = None


def choose_agent(
    configuration: Configuration,
    name: str | None,
    env: Mapping[str, str],
    logins: Logins | None = None,
) -> Choice:
    """The named agent, else the default, else the only configured one, else a ready harness."""
    if name is None:
        name = configuration.settings.default_agent
    if name is None and len(configured := _configured(configuration)) == 1:
        name = configured[0]
    if name is None:
        return _first_ready(configuration, env, logins)
    return _choose(configuration, name, env, logins)


def installed_harnesses(env: Mapping[str, str]) -> dict[str, str]:
    """The path of each harness that is on the caller's PATH, by kind."""
    return {kind: path for kind in HARNESSES if (path := which(kind, env.get("PATH", "")))}


def _agent_names(configuration: Configuration) -> list[str]:
    keys = (power.key.partition(".") for power in configuration.withheld)
    withheld = [name for section, _, name in keys if section == "agents"]
    return list(dict.fromkeys([*configuration.settings.agents, *withheld]))


def _configured(configuration: Configuration) -> list[str]:
    names = _agent_names(configuration)
    return [name for name in names if f"agents.{name}" in configuration.written]


def _choose(
    configuration: Configuration, name: str, env: Mapping[str, str], logins: Logins | None
) -> Choice:
    agent = resolved_agent(configuration, name, env)
    if agent.provider is None and (harness := HARNESSES.get(agent.kind)):
        if logins and (login := logins.serving(name, agent)):
            return Choice(name, agent, built_in().providers[harness.provider], login)
        agent = replace(agent, provider=harness.provider)
    if agent.provider is None:
        return Choice(name, agent, None)
    provider = _provider(configuration, name, agent.provider, env)
    if harness := HARNESSES.get(agent.kind):
        _require_api(harness, name, agent.provider, provider)
        agent = replace(agent, model=agent.model or _default_model(harness, name, agent.provider))
    return Choice(name, agent, provider)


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
    _require_trust(configuration, f"agents.{name}")
    agent = configuration.settings.agents.get(name)
    if agent is None:
        raise UsageError(
            f"There is no agent named `{name}`.", suggest(name, _agent_names(configuration))
        )
    return replace(agent, command=_from_home(agent.command, env) or (agent.kind,))


def _provider(
    configuration: Configuration, agent: str, name: str, env: Mapping[str, str]
) -> Provider:
    _require_trust(configuration, f"providers.{name}")
    providers = configuration.settings.providers
    if name not in providers:
        raise UsageError(
            f"The agent `{agent}` uses the provider `{name}`, which is not defined.",
            suggest(name, providers),
        )
    provider = providers[name]
    provider = replace(provider, api_key_command=_from_home(provider.api_key_command, env))
    variable = BASE_URL_VARIABLES.get(name, "")
    if not env.get(variable) or f"providers.{name}.base_url" in configuration.written:
        return provider
    if url := clean_url(env[variable]):
        return replace(provider, base_url=url)
    raise UsageError(f"{variable} is not a plain http or https URL.", URL_CURE)


def _require_trust(configuration: Configuration, key: str) -> None:
    """Falling back to a lower layer would send the code somewhere the project did not mean."""
    for power in configuration.withheld:
        if power.key == key:
            raise UsageError(
                f"{PROJECT_FILE} sets `{key}` ({power.value}), which you have not trusted.",
                "Run `orchestrata trust` to review it.",
            )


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
    configured = _configured(configuration)
    others = f" Or choose one of {', '.join(configured)} with --agent." if configured else ""
    if keyless:
        titles = " and ".join(HARNESSES[each.agent.kind].title for each in keyless)
        cure = key_cure(keyless[0], env)
        raise UsageError(f"Found {titles}, but no API key and no login.", f"{cure}{others}")
    installs = ", ".join(f"`{harness.install}`" for harness in HARNESSES.values())
    raise UsageError("No harness is on your PATH.", f"Install one of them: {installs}.{others}")


def missing_key(choice: Choice, env: Mapping[str, str]) -> str | None:
    """The variable that should hold the agent's key, if it is unset and nothing else will do."""
    variable = choice.provider.key_variable if choice.provider and not choice.login else None
    return variable if variable and not env.get(variable, "").strip() else None


def key_cure(choice: Choice, env: Mapping[str, str]) -> str:
    export, agent = f"`export {missing_key(choice, env)}=...`", choice.agent
    if agent.kind not in HARNESSES or agent.provider != HARNESSES[agent.kind].provider:
        return f"Run {export} and try again."
    name = agent.kind if agent.command == (agent.kind,) else choice.name
    return f"Run `orchestrata login {name}` to use your subscription, or {export}."


def _from_home(command: tuple[str, ...], env: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(expanded(word, env) for word in command)
