"""The knowledge graph, and the history of a file."""

import os.path

from orchestrata.config.graph_values import server_in
from orchestrata.config.settings import GraphServer
from orchestrata.domain import graph as rq
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import home_folder
from orchestrata.domain.requests import Params
from orchestrata.domain.threads import off_loop
from orchestrata.export.graph.around import around_path, around_task
from orchestrata.export.graph.job import Done, Job, perform
from orchestrata.export.graph.paths import Viewpoint
from orchestrata.export.graph.why import history
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("why.show", token="read")
async def why(caller: Caller, params: rq.Why) -> rq.History:
    """The tasks that changed a file or a folder, why, and with what verdict."""
    view = _viewpoint(caller, params.cwd)
    return await off_loop(history, caller.ledger.path, view, params.path, params.limit)


@TABLE.add("graph.show", token="read")
async def show(caller: Caller, params: rq.Around) -> rq.Neighbourhood:
    """The nodes and edges around a path or a task."""
    ledger = caller.ledger.path
    if params.path is None:
        task = selection.task_to_read(caller, params.task)
        return await off_loop(around_task, ledger, task.id, params.limit)
    if params.task is not None:
        raise UsageError("Both a path and a task were named.", "Give one of them.")
    return await off_loop(around_path, ledger, _viewpoint(caller), params.path, params.limit)


@TABLE.add("graph.query")
async def query(caller: Caller, params: rq.Query) -> rq.Table:
    """Cypher can read and write the host's files, so no token may ever call this."""
    table = (await _perform(caller, _server(caller), query=params)).table
    assert table is not None
    return table


@TABLE.add("graph.rebuild")
async def rebuild(caller: Caller, params: Params) -> rq.Rebuilt:
    server = _server(caller)
    done = await _perform(caller, server, afresh=True)
    return rq.Rebuilt(server.url if server else "embedded", done.tasks)


def _server(caller: Caller) -> GraphServer | None:
    return server_in(caller.kernel.services.own_configuration(caller.env).settings, caller.env)


async def _perform(
    caller: Caller, server: GraphServer | None, afresh: bool = False, query: rq.Query | None = None
) -> Done:
    """One at a time, so that the bound on a query's memory is a bound on all."""
    job = Job(str(caller.ledger.path), server, afresh, query)
    folder = caller.session.checkout if caller.in_project else home_folder(caller.env)

    async def in_turn() -> Done:
        async with caller.kernel.services.lock("graph"):
            return await perform(job, folder if os.path.isdir(folder) else "/")

    return await caller.while_here(in_turn())


def _viewpoint(caller: Caller, cwd: str | None = None) -> Viewpoint:
    session, redactor = caller.session, caller.kernel.services.redactor
    git = caller.repository.git if caller.in_repository else None
    return Viewpoint(
        session.project_root, session.checkout, redactor.redact, cwd, bool(caller.token), git
    )
