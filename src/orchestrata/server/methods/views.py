"""Methods that screens are drawn from. They only read, and all but the board span every project."""

from orchestrata.domain import views as rq
from orchestrata.domain.requests import OneTask, Params
from orchestrata.domain.threads import off_loop
from orchestrata.ledger.browsing import snapshot
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE
from orchestrata.server.views.inbox import inbox_of, needs_of, pending_approvals
from orchestrata.server.views.lanes import lanes_of
from orchestrata.server.views.offers import offers_for
from orchestrata.server.views.rows import row_of
from orchestrata.server.views.tree import tree_of


@TABLE.add("inbox.list", token="read")
async def list_inbox(caller: Caller, params: rq.ListInbox) -> rq.Inbox:
    """What waits for a person, each with the actions that it allows."""
    approvals = pending_approvals(caller.kernel.services)
    return await off_loop(inbox_of, caller.ledger.path, approvals, params)


@TABLE.add("task.search", token="read")
async def search_tasks(caller: Caller, params: rq.SearchTasks) -> rq.TaskPage:
    """One page of tasks, the newest first."""

    def read() -> rq.TaskPage:
        with snapshot(caller.ledger.path) as then:
            tasks, rest = then.page(params)
            return rq.TaskPage(list(map(row_of, tasks)), then.counts(params), rest, then.seq)

    return await off_loop(read)


@TABLE.add("task.show", token="read")
async def show_task(caller: Caller, params: OneTask) -> rq.TaskView:
    """A task with what it needs, the actions that it allows, and its children or roadmap."""
    task = selection.task_to_read(caller, params.task)
    needs = needs_of(caller.kernel.services, task)
    return rq.TaskView(task, row_of(task), needs, offers_for(task), tree_of(caller.ledger, task))


@TABLE.add("board.show", token="read")
async def show_board(caller: Caller, params: Params) -> list[rq.Lane]:
    """The project's columns, and for each card where it may go."""
    return lanes_of(caller.ledger.cards(caller.session.project_root))
