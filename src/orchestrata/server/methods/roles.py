"""Methods on roles and their models."""

from orchestrata.config.assignments import assign
from orchestrata.config.files import ASSIGNMENTS_FILE
from orchestrata.config.load import Configuration, user_file
from orchestrata.config.providers import known_key, lacks_key
from orchestrata.config.roles import Model, models_of
from orchestrata.config.settings import Role
from orchestrata.domain.errors import UsageError
from orchestrata.domain.model_requests import Assign, ModelView, RoleView
from orchestrata.domain.requests import Params
from orchestrata.domain.threads import off_loop
from orchestrata.models.grant import Route
from orchestrata.models.health import when
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("models.list", token="read")
async def list_roles(caller: Caller, params: Params) -> list[RoleView]:
    configuration = configuration_of(caller)
    settings = configuration.settings
    names = [*settings.roles, *(agent.role for agent in settings.agents.values() if agent.role)]
    return [_view(caller, configuration, name) for name in dict.fromkeys(names)]


@TABLE.add("models.assign")
async def assign_role(caller: Caller, params: Assign) -> RoleView:
    services = caller.kernel.services
    file = user_file(caller.env).with_name(ASSIGNMENTS_FILE)
    async with services.lock(str(file)):
        await off_loop(assign, file, services.own_configuration(caller.env), params)
    return _view(caller, configuration_of(caller), params.role)


@TABLE.add("models.reset", token="full")
async def reset(caller: Caller, params: Params) -> list[str]:
    lifted = caller.kernel.services.health.reset()
    await caller.ledger.writer.write()
    return lifted


def configuration_of(caller: Caller) -> Configuration:
    services = caller.kernel.services
    if caller.in_repository:
        return services.configuration(caller.repository, caller.env)
    return services.own_configuration(caller.env)


def _view(caller: Caller, configuration: Configuration, name: str) -> RoleView:
    role = configuration.settings.roles.get(name, Role())
    file = str(configuration.role_files.get(name, "")) or None
    agents = [each for each, agent in configuration.settings.agents.items() if agent.role == name]
    try:
        models = models_of(configuration, name, caller.env)
    except UsageError as error:
        return RoleView(name, [], role.strategy, role.free_only, file, agents, str(error))
    views = [
        ModelView(str(model), model.provider.api, model.free, _problem(caller, role, model))
        for model in models
    ]
    return RoleView(name, views, role.strategy, role.free_only, file, agents)


def _problem(caller: Caller, role: Role, model: Model) -> str | None:
    if role.free_only and not model.free:
        return "never called: it is not known to be free"
    if variable := lacks_key(model.provider, caller.env):
        return f"${variable} is not set"
    key = known_key(model.provider, caller.env)
    route = Route(model.source, model.provider, key, model=model.name)
    hold = caller.kernel.services.health.hold(route)
    return f"tried again {when(hold.until)}: {hold.reason}" if hold else None
