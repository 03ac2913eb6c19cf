"""Methods that list projects, and set one up."""

from pathlib import Path

from orchestrata.domain import project as rq
from orchestrata.domain.remote import Project
from orchestrata.domain.requests import Params
from orchestrata.kernel.environment import trial
from orchestrata.server import placing, project, workflow_trust
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("project.list", token="read")
async def list_projects(caller: Caller, params: Params) -> list[Project]:
    """Those in which a command has been run. `sessions` gives each session's checkout."""
    return placing.projects(caller.ledger)


@TABLE.add("project.init")
async def initialise(caller: Caller, params: Params) -> rq.Initialised:
    return await project.initialise(caller)


@TABLE.add("project.settings")
async def settings(caller: Caller, params: rq.AskedSettings) -> list[rq.Setting]:
    if params.workflow:
        return await workflow_trust.of_file(caller, Path(params.workflow), ())
    return await project.settings(caller)


@TABLE.add("project.try")
async def try_checks(caller: Caller, params: Params) -> list[rq.Trial]:
    return await caller.while_here(
        trial.try_checks(caller.kernel.services, caller.repository, caller.env)
    )


@TABLE.add("project.trust")
async def trust(caller: Caller, params: rq.TrustSettings) -> list[rq.Setting]:
    if params.workflow:
        return await workflow_trust.of_file(caller, Path(params.workflow), params.digests)
    return await project.trust(caller, params.digests)


@TABLE.add("project.allow")
async def allow(caller: Caller, params: rq.Allow) -> tuple[str, ...]:
    return await project.allow(caller, params)
