"""Methods on tasks, their runs and their events."""

from orchestrata.domain import requests as rq
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Run, Task
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.tasks import lifecycle
from orchestrata.kernel.tasks.cleanup import repository_of, storage_of
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE
from orchestrata.server.pulls import follower_of
from orchestrata.workspace.review import diff as diff_of


@TABLE.add("task.create", token="full")
async def create(caller: Caller, params: rq.Intent) -> Task:
    return await caller.kernel.create(
        caller.session, caller.repository, caller.env, params, caller.while_here
    )


@TABLE.add("task.respond", token="full")
async def respond(caller: Caller, params: rq.Respond) -> Task:
    task = selection.task_for(caller, params.task, lifecycle.RESPOND)
    return await caller.kernel.respond(task.id, caller.env, params.text)


@TABLE.add("task.resume", token="full")
async def resume(caller: Caller, params: rq.Resume) -> Task:
    task = selection.task_for(caller, params.task, lifecycle.RESUME)
    return await caller.kernel.resume(task.id, caller.env, params)


@TABLE.add("task.approve", token="full")
async def approve(caller: Caller, params: rq.Approve) -> Task:
    task = selection.task_for(caller, params.task, lifecycle.APPROVE)
    if params.pr or task.pull_request:
        follower = follower_of(caller.kernel)
        return await follower.approve(task.id, caller.env, params, caller.while_here)
    if task.waiting_for == "plan" and params.commit is None:
        from orchestrata.flows.roadmap import steering

        return await steering.start(caller.kernel, task.id, caller.env)
    if task.issue and lifecycle.LAND.applies(task):
        repository = await repository_of(task.checkout, caller.env)
        await off_loop(caller.kernel.services.hook_folders.refuse_landing, repository, task)
    return await caller.kernel.approve(task.id, caller.env, params.commit, caller.while_here)


@TABLE.add("task.cancel", token="full")
async def cancel(caller: Caller, params: rq.OneTask) -> Task:
    return await caller.kernel.cancel(selection.task_for(caller, params.task, lifecycle.CANCEL).id)


@TABLE.add("task.reject", token="full")
async def reject(caller: Caller, params: rq.OneTask) -> Task:
    return await caller.kernel.reject(selection.task_for(caller, params.task, lifecycle.REJECT).id)


@TABLE.add("task.get", token="read")
async def get_task(caller: Caller, params: rq.OneTask) -> Task:
    return selection.task_to_read(caller, params.task)


@TABLE.add("task.list", token="read")
async def list_tasks(caller: Caller, params: rq.ListTasks) -> list[Task]:
    root = caller.session.project_root if caller.in_project and not params.everywhere else None
    return caller.ledger.tasks(project_root=root, limit=params.limit)


@TABLE.add("task.review", token="read")
async def review(caller: Caller, params: rq.OneTask) -> rq.Review:
    task = selection.task_to_read(caller, params.task)
    services = caller.kernel.services
    services.lender.tokens_in(task)

    async def diff(commit: str | None) -> str:
        if not commit:
            return ""
        try:
            text = await off_loop(diff_of, await storage_of(services, task, caller.env), commit)
        except OrchestrataError:
            # Since `gc` dropped its refs, git has been free to remove it.
            if task.pruned:
                return ""
            raise
        if caller.only_reads:
            # While it is whole, as highlighting parts a secret from its name.
            return await off_loop(services.redactor.redact, text)
        return services.redactor.without_held(text) if task.login else text

    return rq.Review(
        task,
        await diff(task.commit),
        await diff(task.left_out_commit),
        caller.ledger.runs_of(task.id),
        caller.ledger.approvals_of(task.id),
    )


@TABLE.add("run.list", token="read")
async def list_runs(caller: Caller, params: rq.ListRuns) -> list[Run]:
    if params.task is not None:
        return caller.ledger.runs_of(selection.named_task(caller, params.task).id)
    root = caller.session.project_root if caller.in_project else None
    tasks = caller.ledger.tasks(project_root=root, limit=params.limit)
    return [run for task in reversed(tasks) for run in caller.ledger.runs_of(task.id)]


@TABLE.add("run.get", token="read")
async def get_run(caller: Caller, params: rq.OneRun) -> Run:
    return selection.run_for(caller, params.run)
