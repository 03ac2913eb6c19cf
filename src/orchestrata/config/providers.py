"""A provider, with all that the environment and discovery add to its settings."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec.structs import asdict, replace

from orchestrata.config.defaults import BASE_URL_VARIABLES
from orchestrata.config.files import PROJECT_FILE
from orchestrata.config.load import Configuration
from orchestrata.config.settings import ModelFacts, Provider
from orchestrata.config.spelling import suggest
from orchestrata.config.values import URL_CURE, clean_url
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import expanded

_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Ollama's and LM Studio's. On any other port, a proxy to a paid provider is as likely.
_LOCAL_SERVER_PORTS = (11434, 1234)
# Ollama passes these on to its own paid service.
_OLLAMA_CLOUD = (":cloud", "-cloud")


def provider_named(
    configuration: Configuration, name: str, env: Mapping[str, str], used_by: str
) -> Provider:
    """`used_by` begins the error for a name that is not defined, as in "The agent `qa`"."""
    require_trust(configuration, f"providers.{name}")
    providers = configuration.settings.providers
    if name not in providers:
        raise UsageError(
            f"{used_by} uses the provider `{name}`, which is not defined.", suggest(name, providers)
        )
    provider = _keyed(configuration, name, env)
    url = _base_url(configuration, name, env)
    found = configuration.discovered.get(url, {})
    own = {model: _over(facts, found.get(model)) for model, facts in provider.models.items()}
    return replace(
        provider,
        base_url=url,
        api_key_command=tuple(expanded(word, env) for word in provider.api_key_command),
        free=True if provider.free is None and _is_local(name, provider) else provider.free,
        models=found | own,
    )


def is_free(provider: Provider, model: str) -> bool:
    """Whether the model is known to be free. `provider` is as `provider_named` gives it."""
    if price := provider.models.get(model, ModelFacts()).price:
        return not any(asdict(price).values())
    if provider.free:
        return not model.endswith(_OLLAMA_CLOUD)
    return urlsplit(provider.base_url).hostname == "openrouter.ai" and (
        model.endswith(":free") or model == "openrouter/free"
    )


def lacks_key(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The variable that should hold the key, if it is unset and nothing else will do."""
    variable = provider.key_variable
    return variable if variable and not env.get(variable, "").strip() else None


def key_variables(configuration: Configuration, env: Mapping[str, str]) -> dict[str, str]:
    """The variable that holds each provider's key, by the provider's name."""
    providers = {
        name: _keyed(configuration, name, env) for name in configuration.settings.providers
    }
    return {name: each.key_variable for name, each in providers.items() if each.key_variable}


def missing_keys(
    variables: Mapping[str, str], held: Mapping[str, str], offered: Mapping[str, str]
) -> dict[str, str]:
    """The keys that `offered` has and `held` lacks.

    A key is left out if `offered` gives its provider another address: it is for that address.
    """

    def address(provider: str) -> str:
        return BASE_URL_VARIABLES.get(provider, "")

    return {
        name: offered[name]
        for provider, name in variables.items()
        if offered.get(name) and not held.get(name, "").strip()
        if offered.get(address(provider)) == held.get(address(provider))
    }


def known_key(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The key, unless it comes from a command."""
    if provider.api_key_command:
        return None
    variable = provider.key_variable
    return env.get(variable, "").strip() if variable else provider.api_key


def require_trust(configuration: Configuration, key: str) -> None:
    """Refuse an untrusted setting. A lower layer's value could send the code elsewhere."""
    for power in configuration.withheld:
        if power.key == key:
            raise UsageError(
                f"{PROJECT_FILE} sets `{key}` ({power.value}), which you have not trusted.",
                "Run `orchestrata trust` to review it.",
            )


def _keyed(configuration: Configuration, name: str, env: Mapping[str, str]) -> Provider:
    """A gateway that Claude Code is pointed at gets its own token, and not Anthropic's key."""
    provider = configuration.settings.providers[name]
    is_set = any(f"providers.{name}.{f}" in configuration.written for f in ("base_url", "api_key"))
    if name == "anthropic" and not is_set and env.get(BASE_URL_VARIABLES[name]) and env.get(_TOKEN):
        return replace(provider, api_key=f"${_TOKEN}")
    return provider


def _base_url(configuration: Configuration, name: str, env: Mapping[str, str]) -> str:
    variable = BASE_URL_VARIABLES.get(name, "")
    if not env.get(variable) or f"providers.{name}.base_url" in configuration.written:
        return configuration.settings.providers[name].base_url
    if url := clean_url(env[variable]):
        return url
    raise UsageError(f"{variable} is not a plain http or https URL.", URL_CURE)


def _over(own: ModelFacts, found: ModelFacts | None) -> ModelFacts:
    given = {name: value for name, value in asdict(own).items() if value is not None}
    return replace(found or own, **given)


def _is_local(name: str, provider: Provider) -> bool:
    url = urlsplit(provider.base_url)
    if url.hostname in _LOOPBACK and url.port in _LOCAL_SERVER_PORTS:
        return True
    return name == "ollama" and not (provider.api_key or provider.api_key_command)
