"""Finds the providers' models, probes a few, and keeps the result in the catalogue."""

import asyncio
from collections.abc import Mapping

import aiohttp
from msgspec.structs import replace

from orchestrata.config.load import Configuration
from orchestrata.config.model_values import MODEL_CURE, is_model
from orchestrata.config.spelling import suggest
from orchestrata.domain.discovery import Discover, Discovered
from orchestrata.domain.errors import UsageError
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.agents.provider_survey import ProviderSurvey
from orchestrata.kernel.services import Services
from orchestrata.ledger import spending
from orchestrata.models import catalogue


async def discover(
    services: Services, configuration: Configuration, env: Mapping[str, str], request: Discover
) -> Discovered:
    # What is free is judged from today's lists, and not from what an earlier one said.
    configuration = replace(configuration, discovered={})
    surveys = [
        ProviderSurvey(services, configuration, name, request)
        for name in _names(configuration, request)
    ]
    outcomes = await off_loop(spending.outcomes, services.ledger.path)
    async with services.lock("catalogue"), aiohttp.ClientSession() as session:
        stored = await off_loop(catalogue.read, services.state)
        try:
            async with asyncio.TaskGroup() as group:
                for survey in surveys:
                    group.create_task(survey.run(session, env, stored))
        finally:
            # Probes are scarce, so those that ended are kept even if the command is stopped.
            listed = {survey.base_url for survey in surveys if survey.base_url}
            kept = [entry for entry in stored if entry.base_url not in listed]
            fresh = [entry for survey in surveys for entry in survey.entries(outcomes)]
            # Between models of one score, a role's default is the first.
            fresh.sort(key=lambda entry: -(entry.window or 0))
            await off_loop(catalogue.write, services.state, kept + fresh)
    models = [model for survey in surveys for model in survey.models(outcomes)]
    return Discovered(
        [survey.summary() for survey in surveys],
        sorted(models, key=lambda model: (-(model.score or 0), not model.free, model.model)),
        [model for survey in surveys for model in survey.need_consent],
    )


def _names(configuration: Configuration, request: Discover) -> list[str]:
    if request.limit < 0:
        raise UsageError("The limit on probes cannot be below 0.")
    for model in request.models:
        if not is_model(model):
            raise UsageError(f"`{model}` names no provider.", MODEL_CURE)
    known = configuration.settings.providers
    names = [*request.providers, *(model.partition("/")[0] for model in request.models)]
    for name in names:
        if name not in known:
            raise UsageError(f"There is no provider `{name}`.", suggest(name, known))
    return list(dict.fromkeys(names or known))
