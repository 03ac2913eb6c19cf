"""The one RPC table. Every surface calls these, and none holds logic of its own."""

from pathlib import Path

from orchestrata import __version__
from orchestrata.domain import requests as rq
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.records import Run, Task
from orchestrata.domain.text import encodable
from orchestrata.domain.threads import off_loop
from orchestrata.kernel import intake, lifecycle, trial
from orchestrata.kernel.recovery import storage_of
from orchestrata.kernel.registry import Registry
from orchestrata.server import project, selection, stream
from orchestrata.server.caller import Caller
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.review import diff as diff_of

TABLE: Registry[Caller] = Registry()


@TABLE.add("session.open")
async def open_session(caller: Caller, params: rq.OpenSession) -> rq.Opened:
    caller.env = params.env
    try:
        repository = await off_loop(Repository.find, Path(params.cwd), params.env)
    except OrchestrataError as error:
        caller.place = error
        return rq.Opened(__version__, None)
    session = await caller.kernel.session_in(repository)
    caller.place = session, repository
    await caller.kernel.offer(session, params.env)
    return rq.Opened(__version__, session)


@TABLE.add("session.uncommitted")
async def uncommitted(caller: Caller, params: rq.Params) -> list[str]:
    return list(map(encodable, intake.unseen_work(await off_loop(caller.repository.state))))


@TABLE.add("project.init")
async def initialise(caller: Caller, params: rq.Params) -> rq.Initialised:
    return await project.initialise(caller)


@TABLE.add("project.settings")
async def settings(caller: Caller, params: rq.Params) -> list[rq.Setting]:
    return project.settings(caller)


@TABLE.add("project.try")
async def try_checks(caller: Caller, params: rq.Params) -> list[rq.Trial]:
    return await caller.while_here(
        trial.try_checks(caller.kernel.services, caller.repository, caller.env)
    )


@TABLE.add("project.trust")
async def trust(caller: Caller, params: rq.TrustSettings) -> list[rq.Setting]:
    return await project.trust(caller, params.digests)


@TABLE.add("project.allow")
async def allow(caller: Caller, params: rq.Allow) -> tuple[str, ...]:
    return await project.allow(caller, params)


@TABLE.add("task.create")
async def create(caller: Caller, params: rq.Intent) -> Task:
    return await caller.kernel.create(
        caller.session, caller.repository, caller.env, params, caller.while_here
    )


@TABLE.add("task.respond")
async def respond(caller: Caller, params: rq.Respond) -> Task:
    task = selection.task_for(caller, params.task, lifecycle.RESPOND)
    return await caller.kernel.respond(task.id, caller.env, params.text)


@TABLE.add("task.resume")
async def resume(caller: Caller, params: rq.Resume) -> Task:
    task = selection.task_for(caller, params.task, lifecycle.RESUME)
    return await caller.kernel.resume(task.id, caller.env, params)


@TABLE.add("task.approve")
async def approve(caller: Caller, params: rq.Approve) -> Task:
    task = selection.task_for(caller, params.task, lifecycle.APPROVE)
    return await caller.kernel.approve(task.id, caller.env, params.commit, caller.while_here)


@TABLE.add("task.cancel")
async def cancel(caller: Caller, params: rq.OneTask) -> Task:
    return await caller.kernel.cancel(selection.task_for(caller, params.task, lifecycle.CANCEL).id)


@TABLE.add("task.reject")
async def reject(caller: Caller, params: rq.OneTask) -> Task:
    return await caller.kernel.reject(selection.task_for(caller, params.task, lifecycle.REJECT).id)


@TABLE.add("task.get")
async def get_task(caller: Caller, params: rq.OneTask) -> Task:
    return selection.task_to_read(caller, params.task)


@TABLE.add("task.list")
async def list_tasks(caller: Caller, params: rq.ListTasks) -> list[Task]:
    root = caller.session.project_root if caller.in_project and not params.everywhere else None
    return caller.ledger.tasks(project_root=root, limit=params.limit)


@TABLE.add("task.review")
async def review(caller: Caller, params: rq.OneTask) -> rq.Review:
    task = selection.task_to_read(caller, params.task)
    repository = await storage_of(task, caller.env)
    services = caller.kernel.services
    if task.login:
        services.lender.current(task.login)

    async def diff(commit: str | None) -> str:
        text = await off_loop(diff_of, repository, commit) if commit else ""
        return services.redactor.without_held(text) if task.login else text

    return rq.Review(
        task,
        await diff(task.commit),
        await diff(task.left_out_commit),
        caller.ledger.runs_of(task.id),
        caller.ledger.approvals_of(task.id),
    )


@TABLE.add("run.list")
async def list_runs(caller: Caller, params: rq.ListRuns) -> list[Run]:
    if params.task is not None:
        return caller.ledger.runs_of(selection.named_task(caller, params.task).id)
    root = caller.session.project_root if caller.in_project else None
    tasks = caller.ledger.tasks(project_root=root, limit=params.limit)
    return [run for task in reversed(tasks) for run in caller.ledger.runs_of(task.id)]


@TABLE.add("run.get")
async def get_run(caller: Caller, params: rq.OneRun) -> Run:
    return selection.run_for(caller, params.run)


@TABLE.add("events.watch")
async def watch(caller: Caller, params: rq.Watch) -> Task | None:
    return await stream.watch(caller, params)


@TABLE.add("daemon.stop")
async def stop(caller: Caller, params: rq.Stop) -> rq.Stopping:
    active = tuple(caller.kernel.dispatcher.active)
    if params.only_if_idle and (active or caller.activity.connections > 1):
        return rq.Stopping(False, ())
    caller.activity.stopping.set()
    return rq.Stopping(True, active)
