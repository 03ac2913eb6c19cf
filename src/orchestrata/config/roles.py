"""Which models serve a role."""

import contextlib
from collections.abc import Collection, Mapping
from typing import get_args

from msgspec import Struct

from orchestrata.config.defaults import CHEAP_MODELS
from orchestrata.config.load import Configuration
from orchestrata.config.providers import is_free, lacks_key, provider_named, require_trust
from orchestrata.config.settings import Provider, Role
from orchestrata.domain.errors import UsageError
from orchestrata.domain.usage import Api, Strategy

ANY_API: tuple[Api, ...] = get_args(Api)

_CHEAP_ROLES = ("router", "summariser")
_MAX_FREE_DEFAULTS = 4


class NoModel(UsageError):
    """The role has no model that would do."""


class Model(Struct, frozen=True):
    """`source` is the provider's name. With no `name`, each request names its own model."""

    source: str
    provider: Provider
    name: str | None = None

    @property
    def free(self) -> bool:
        return is_free(self.provider, self.name or "")

    def __str__(self) -> str:
        return f"{self.source}/{self.name}" if self.name else self.source


class Lineup(Struct, frozen=True):
    """The models that calls may go to, the main one first. They all speak one API."""

    models: tuple[Model, ...]
    strategy: Strategy = "priority"
    free_only: bool = False


def role_named(configuration: Configuration, name: str) -> Role:
    """Any word is a role. One that no file mentions has no model yet."""
    require_trust(configuration, f"roles.{name}")
    return configuration.settings.roles.get(name, Role())


def lineup_for(
    configuration: Configuration,
    name: str,
    env: Mapping[str, str],
    *,
    apis: Collection[Api] = ANY_API,
    free_only: bool = False,
    near: str | None = None,
) -> Lineup:
    """Raises `NoModel`. A cheap default comes from the provider named by `near`, if it can."""
    role = role_named(configuration, name)
    free_only = free_only or role.free_only
    models = [m for m in models_of(configuration, name, env, near, apis) if m.free or not free_only]
    if free_only and not any(model.provider.api in apis for model in models):
        models = _best_free(configuration, env, apis)
    usable = [model for model in models if model.provider.api in apis]
    if not usable:
        raise _no_model(name, apis, free_only)
    api = usable[0].provider.api
    return Lineup(tuple(m for m in usable if m.provider.api == api), role.strategy, free_only)


def models_of(
    configuration: Configuration,
    name: str,
    env: Mapping[str, str],
    near: str | None = None,
    apis: Collection[Api] = ANY_API,
) -> list[Model]:
    """The models that are assigned to the role, or else its defaults."""
    role = role_named(configuration, name)
    if role.model:
        written = (each.partition("/") for each in dict.fromkeys((role.model, *role.backups)))
        return [
            Model(source, provider_named(configuration, source, env, f"The role `{name}`"), model)
            for source, _, model in written
        ]
    if role.free_only:
        return _best_free(configuration, env, apis)
    if name not in _CHEAP_ROLES:
        return []
    ready = _ready_providers(configuration, env, apis)
    sources = [each for each in (near, *CHEAP_MODELS) if each in ready and each in CHEAP_MODELS]
    cheap = [Model(source, ready[source], CHEAP_MODELS[source]) for source in sources[:1]]
    return (_best_free(configuration, env, apis) if name == "router" else []) or cheap


def _best_free(
    configuration: Configuration, env: Mapping[str, str], apis: Collection[Api]
) -> list[Model]:
    """The best free models. One with no `quality` is not known to work, and is left out."""
    rated = [
        (facts.quality, Model(source, provider, name))
        for source, provider in _ready_providers(configuration, env, apis).items()
        for name, facts in provider.models.items()
        if facts.quality and is_free(provider, name)
    ]
    rated.sort(key=lambda pair: -pair[0])
    return [model for _, model in rated[:_MAX_FREE_DEFAULTS]]


def _ready_providers(
    configuration: Configuration, env: Mapping[str, str], apis: Collection[Api]
) -> dict[str, Provider]:
    ready = {}
    for name in configuration.settings.providers:
        with contextlib.suppress(UsageError):
            provider = provider_named(configuration, name, env, "")
            if provider.api in apis and not lacks_key(provider, env):
                ready[name] = provider
    return ready


def _no_model(role: str, apis: Collection[Api], free_only: bool) -> NoModel:
    where = "" if len(apis) == len(ANY_API) else f" on the {' or '.join(apis)} API"
    return NoModel(
        f"The role `{role}` has no {'free ' * free_only}model{where}.",
        f"Assign one with `orchestrata models assign {role} PROVIDER/MODEL`"
        + (", or find some with `orchestrata models discover`." if free_only else "."),
    )
