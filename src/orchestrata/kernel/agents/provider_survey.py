"""What discovery does with one provider: list its models, and probe a few of them."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping

import aiohttp
from msgspec.structs import replace

from orchestrata.config.load import Configuration
from orchestrata.config.providers import provider_named
from orchestrata.config.roles import Model
from orchestrata.config.settings import ModelFacts
from orchestrata.domain.discovery import Discover, FoundModel, FoundProvider
from orchestrata.domain.errors import Blocked, OrchestrataError
from orchestrata.kernel.agents.keys import MissingKey
from orchestrata.kernel.agents.owner_budget import OwnerBudget
from orchestrata.kernel.agents.routing import Routing, route_to
from orchestrata.kernel.services import Services
from orchestrata.models.catalogue import Entry
from orchestrata.models.discovery import ollama
from orchestrata.models.discovery.listing import list_models
from orchestrata.models.discovery.probing import probe
from orchestrata.models.discovery.scoring import score
from orchestrata.models.discovery.source import Listed, Source
from orchestrata.models.grant import Route

Outcomes = Mapping[tuple[str, str], tuple[int, int]]

# After this many probes in a row with no result, the provider is down or at its limit.
_MAX_UNDECIDED = 2
_FRESH_SECONDS = 7 * 24 * 3600


class ProviderSurvey:
    """`base_url` is set once the provider has given its list."""

    def __init__(
        self, services: Services, configuration: Configuration, name: str, request: Discover
    ) -> None:
        self.base_url = ""
        self.need_consent: list[str] = []
        self._services = services
        self._configuration = configuration
        self._name = name
        self._request = request
        self._problem: str | None = None
        self._missing_key: str | None = None
        self._entries: dict[str, Entry] = {}
        self._routes: dict[str, Route] = {}
        self._free: set[str] = set()
        self._undecided: dict[str, str] = {}

    async def run(
        self, session: aiohttp.ClientSession, env: Mapping[str, str], stored: list[Entry]
    ) -> None:
        try:
            provider = provider_named(self._configuration, self._name, env, "Discovery")
            route = await route_to(Model(self._name, provider), self._services.redactor, env)
            source = Source(route, session)
            listed = await list_models(source)
        except OrchestrataError as error:
            self._problem = str(error)
            self._missing_key = error.name if isinstance(error, MissingKey) else None
            return
        self.base_url = route.base_url
        earlier = {entry.model: entry for entry in stored if entry.base_url == self.base_url}
        for model in listed:
            self._enter(route, model, earlier.get(model.model))
        await self._probe(source, self._chosen(listed))

    def entries(self, outcomes: Outcomes) -> list[Entry]:
        return [
            replace(entry, score=score(entry.probe, *outcomes.get((self._name, name), (0, 0))))
            for name, entry in self._entries.items()
        ]

    def models(self, outcomes: Outcomes) -> Iterator[FoundModel]:
        for entry in self.entries(outcomes):
            facts = self._routes[entry.model].facts
            passed, judged = outcomes.get((self._name, entry.model), (0, 0))
            yield FoundModel(
                model=f"{self._name}/{entry.model}",
                free=entry.model in self._free,
                input_usd=facts.price.input if facts.price else None,
                output_usd=facts.price.output if facts.price else None,
                window=facts.window or entry.window,
                probe=entry.probe,
                runs_passed=passed,
                runs_judged=judged,
                score=entry.score,
                problem=self._undecided.get(entry.model),
            )

    def summary(self) -> FoundProvider:
        return FoundProvider(self._name, len(self._entries), self._problem, self._missing_key)

    def _enter(self, route: Route, listed: Listed, earlier: Entry | None) -> None:
        name = listed.model
        self._entries[name] = entry = Entry(
            provider=self._name,
            base_url=self.base_url,
            model=name,
            free=bool(listed.free),
            price=listed.price,
            window=listed.window or (earlier.window if earlier else None),
            probe=earlier.probe if earlier else None,
        )
        own = route.settings.models.get(name, ModelFacts())
        facts = replace(own, price=own.price or entry.known_price)
        settings = replace(route.settings, models={name: facts})
        self._routes[name] = replace(route, settings=settings, model=name)
        if self._routes[name].free and (own.price or listed.free is not False):
            self._free.add(name)

    def _chosen(self, listed: list[Listed]) -> list[str]:
        """Those never probed come first, and among them those in use, and then the likeliest."""
        request, in_use = self._request, self._mine(_in_use(self._configuration))
        named = self._mine(request.models)

        def rank(model: Listed) -> tuple[object, ...]:
            earlier = self._entries[model.model].probe
            return (
                earlier.made if earlier else 0,
                model.model not in in_use,
                model.model not in self._free,
                model.tools is False,
                model.price.output if model.price else math.inf,
                -(model.window or 0),
            )

        ranked = [model.model for model in sorted(listed, key=rank)]
        wanted = [
            name for name in ranked if (name in named if request.models else self._is_due(name))
        ]
        allowed = [name for name in wanted if request.paid or name in self._free]
        unproven = [name for name in in_use if name in wanted]
        self.need_consent = [
            f"{self._name}/{name}"
            for name in named or unproven
            if name in wanted and name not in allowed
        ]
        return allowed if request.models else allowed[: request.limit]

    async def _probe(self, source: Source, names: list[str]) -> None:
        gateway = await self._services.gateway()
        budget = OwnerBudget(
            self._services.ledger, "discovery", self._configuration.settings.limits
        )
        self._services.health.give_another_chance(map(self._routes.__getitem__, names))
        undecided = 0
        for name in names:
            routing = Routing((self._routes[name],), free_only=not self._request.paid)
            try:
                result = await probe(gateway, replace(routing.grant(budget), patience_seconds=0))
            except Blocked as error:
                self._undecided[name] = str(error)
                if (undecided := undecided + 1) == _MAX_UNDECIDED:
                    self._problem = f"Probing was given up. {error}"
                    return
                continue
            undecided, entry = 0, self._entries[name]
            window = ollama.serves(source.route) and await ollama.loaded_window(source, name)
            self._entries[name] = replace(entry, probe=result, window=window or entry.window)

    def _is_due(self, name: str) -> bool:
        earlier = self._entries[name].probe
        return not (earlier and earlier.answers and time.time() - earlier.made < _FRESH_SECONDS)

    def _mine(self, models: Iterable[str]) -> list[str]:
        prefix = f"{self._name}/"
        return [
            each.removeprefix(prefix) for each in dict.fromkeys(models) if each.startswith(prefix)
        ]


def _in_use(configuration: Configuration) -> Iterator[str]:
    for role in configuration.settings.roles.values():
        yield from filter(None, (role.model, *role.backups))
    for agent in configuration.settings.agents.values():
        if agent.provider and agent.model:
            yield f"{agent.provider}/{agent.model}"
