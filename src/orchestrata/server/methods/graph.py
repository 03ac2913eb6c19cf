"""The knowledge graph, and the history of a file."""

from orchestrata.domain import graph as rq
from orchestrata.domain.errors import UsageError
from orchestrata.domain.threads import off_loop
from orchestrata.export.graph.around import around_path, around_task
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


def _viewpoint(caller: Caller, cwd: str | None = None) -> Viewpoint:
    session, redactor = caller.session, caller.kernel.services.redactor
    return Viewpoint(session.project_root, session.checkout, redactor.redact, cwd)
