"""Methods on the session, and on the daemon itself."""

import os
from pathlib import Path

from orchestrata import __version__
from orchestrata.domain import requests as rq
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import encodable
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.tasks import intake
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
