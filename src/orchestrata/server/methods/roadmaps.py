"""Methods on roadmaps. `task.approve` starts one, and `task.respond` has it planned again."""

from msgspec.structs import replace

from orchestrata.domain import team_requests as rq
from orchestrata.domain.records import Task
from orchestrata.kernel.brief import FlowNotes
from orchestrata.server import selection
from orchestrata.server.caller import Caller
from orchestrata.server.methods.table import TABLE


@TABLE.add("roadmap.create", token="full")
async def create(caller: Caller, params: rq.Plan) -> Task:
    from orchestrata.flows.roadmap import steering

    kernel, session, notes = caller.kernel, caller.session, FlowNotes("roadmap")
    intent = replace(params.intent, pattern=None)
    if params.steps is not None:
        notes.roadmap = await steering.written(
            kernel, session.checkout, caller.env, intent, params.steps
        )
    return await kernel.create(
        session, caller.repository, caller.env, intent, caller.while_here, notes
    )


@TABLE.add("roadmap.get", token="read")
async def get(caller: Caller, params: rq.GetRoadmap) -> rq.Progress:
    """For any task with children, whether or not it has a roadmap."""
    from orchestrata.flows.roadmap import steering

    if params.to_edit:
        steering.EDIT.require(task := selection.task_for(caller, params.task, steering.EDIT))
    else:
        task = selection.task_to_read(caller, params.task)
    parts = [
        rq.Part(c.id, c.step or c.id, c.agent, c.title, c.status, c.reasons, c.output)
        for c in reversed(caller.ledger.tasks(parent_id=task.id))
    ]
    return rq.Progress(task, parts, steering.source(caller.kernel, task))


@TABLE.add("roadmap.edit", token="full")
async def edit(caller: Caller, params: rq.EditRoadmap) -> Task:
    from orchestrata.flows.roadmap import steering

    task = selection.task_for(caller, params.task, steering.EDIT)
    return await steering.edit(caller.kernel, task.id, caller.env, params.steps, params.replaces)
