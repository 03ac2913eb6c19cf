"""Methods on the session, the project and the daemon itself."""

import os
from pathlib import Path

from orchestrata import __version__
from orchestrata.domain import requests as rq
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.remote import Project
from orchestrata.domain.text import encodable
from orchestrata.domain.threads import off_loop
from orchestrata.kernel import intake, trial
from orchestrata.server import placing, project, workflow_trust
from orchestrata.server.caller import Caller
from orchestrata.server.environments import environments_of
from orchestrata.server.feeds import feeds_of
from orchestrata.server.freeauto.switch import freeauto_of
from orchestrata.server.methods.table import TABLE
from orchestrata.server.pulls import follower_of
from orchestrata.server.upkeep import upkeep_of
from orchestrata.workspace.repository import NoRepository, Repository


@TABLE.add("session.open")
async def open_session(caller: Caller, params: rq.OpenSession) -> rq.Opened:
    caller.env, caller.folder = params.env, None
    caller.kernel.services.redactor.add_environment(params.env)
    await freeauto_of(caller.kernel.services).offer(params.env)
    feeds_of(caller.kernel.services).offer(params.env)
    upkeep_of(caller.kernel).offer(params.env)
    try:
        repository = await off_loop(Repository.find, Path(params.cwd), params.env)
    except OrchestrataError as error:
        caller.place = error
        if isinstance(error, NoRepository):
            caller.folder = caller.ledger.session_at(os.path.realpath(params.cwd))
        session = caller.folder
    else:
        session = await caller.kernel.session_in(repository)
        caller.place = session, repository
    if session:
        environments_of(caller.kernel.services).hold(session, params.env)
        await caller.kernel.offer(session, params.env)
        follower_of(caller.kernel).offer(params.env, session.project_root)
    return rq.Opened(__version__, session)


@TABLE.add("session.uncommitted", token="read")
async def uncommitted(caller: Caller, params: rq.Params) -> list[str]:
    return list(map(encodable, intake.unseen_work(await off_loop(caller.repository.state))))


@TABLE.add("project.list", token="read")
async def list_projects(caller: Caller, params: rq.Params) -> list[Project]:
    """Those in which a command has been run. `sessions` gives each session's checkout."""
    return placing.projects(caller.ledger)


@TABLE.add("project.init")
async def initialise(caller: Caller, params: rq.Params) -> rq.Initialised:
    return await project.initialise(caller)


@TABLE.add("project.settings")
async def settings(caller: Caller, params: rq.AskedSettings) -> list[rq.Setting]:
    if params.workflow:
        return await workflow_trust.of_file(caller, Path(params.workflow), ())
    return await project.settings(caller)


@TABLE.add("project.try")
async def try_checks(caller: Caller, params: rq.Params) -> list[rq.Trial]:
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


@TABLE.add("daemon.stop")
async def stop(caller: Caller, params: rq.Stop) -> rq.Stopping:
    # A child ends with its parent's run, and only the parent is taken up again.
    active = tuple(
        t for t in caller.kernel.dispatcher.active if not caller.kernel.stored(t).parent_id
    )
    in_use = caller.activity.connections > 1 or freeauto_of(caller.kernel.services).listening
    if params.only_if_idle and (active or in_use):
        return rq.Stopping(False, ())
    caller.activity.stopping.set()
    return rq.Stopping(True, active)
