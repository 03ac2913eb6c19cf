"""Methods that screens are drawn from. They only read."""

from orchestrata.config.agents import (
    configured_agents,
    default_or_problem,
    installed_harnesses,
)
from orchestrata.domain import views as rq
from orchestrata.domain.diffs import Diff, ShowDiff
from orchestrata.domain.model_requests import AskUsage
from orchestrata.domain.requests import OneTask, Params
from orchestrata.domain.threads import off_loop
from orchestrata.ledger.browsing import snapshot
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods import tasks, usage
from orchestrata.server.methods.roles import configuration_of
from orchestrata.server.methods.table import TABLE
from orchestrata.server.views.diffs import files_of
from orchestrata.server.views.inbox import inbox_of, needs_of, pending_approvals
from orchestrata.server.views.lanes import lanes_of
from orchestrata.server.views.offers import offers_for
from orchestrata.server.views.rows import row_of
from orchestrata.server.views.series import spending_of
from orchestrata.server.views.tree import tree_of


@TABLE.add("inbox.list", token="read")
async def list_inbox(caller: Caller, params: rq.ListInbox) -> rq.Inbox:
    """What waits for a person in any project, each with the actions that it allows."""
    approvals = pending_approvals(caller.kernel.services)
    return await off_loop(inbox_of, caller.ledger.path, approvals, params)


@TABLE.add("task.search", token="read")
async def search_tasks(caller: Caller, params: rq.SearchTasks) -> rq.TaskPage:
    """One page of tasks, the newest first."""

    def read() -> rq.TaskPage:
        with snapshot(caller.ledger.path) as then:
            found, rest = then.page(params)
            return rq.TaskPage(list(map(row_of, found)), then.counts(params), rest, then.seq)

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


@TABLE.add("timeline.list", token="read")
async def list_timeline(caller: Caller, params: rq.ListTimeline) -> rq.Timeline:
    """A task's latest events, or those before a sequence number."""
    task = selection.task_to_read(caller, params.task)

    def read() -> rq.Timeline:
        with snapshot(caller.ledger.path) as then:
            return then.timeline(task.id, params.before, params.limit)

    return await off_loop(read)


@TABLE.add("diff.show", token="read")
async def show_diff(caller: Caller, params: ShowDiff) -> Diff:
    """A task's change, highlighted, a part at a time."""
    review = await tasks.review(caller, OneTask(params.task))
    text, commit = review.diff, review.task.commit
    if params.left_out:
        text, commit = review.left_out_diff, review.task.left_out_commit
    return Diff(commit, await off_loop(files_of, text, params.file, params.start))


@TABLE.add("spending.report", token="read")
async def report_spending(caller: Caller, params: rq.AskSpending) -> rq.Spending:
    """Spending in every project, with a figure for each day."""
    daily = await usage.report(caller, AskUsage(("day", params.by), params.days))
    totals = await usage.report(caller, AskUsage((params.by,), params.days))
    return spending_of(daily.rows, totals, params)


@TABLE.add("agent.list", token="read")
async def list_agents(caller: Caller, params: Params) -> rq.Agents:
    """The agents that a new task may name, and what it gets if it names no agent or check."""
    configuration, logins = configuration_of(caller), caller.kernel.services.lender.logins
    names = [*configured_agents(configuration), *installed_harnesses(caller.env)]
    default, problem = default_or_problem(configuration, caller.env, logins)
    checks = configuration.settings.checks or ()
    return rq.Agents(list(dict.fromkeys(names)), default, problem, checks)
