"""What a user does to a roadmap before it runs."""

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import Env
from orchestrata.domain.records import Criterion, Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.teams import Roadmap
from orchestrata.flows.cast import Cast
from orchestrata.flows.roadmap.reading import parse
from orchestrata.flows.roadmap.validation import as_yaml, validated
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions.approvals import given_approval
from orchestrata.kernel.tasks.brief_changes import with_brief
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.kernel.tasks.lifecycle import Action

EDIT = Action("edit the roadmap of", lambda task: task.waiting_for == "plan")
_START = Action("approve", EDIT.applies)


async def written(kernel: Kernel, checkout: str, env: Env, intent: Intent, steps: str) -> Roadmap:
    services = kernel.services
    configuration = services.configuration(await repository_of(checkout, env), env)
    cast = Cast(configuration, env, services.lender.logins, intent)
    return validated(parse(steps), cast, checkout)


def source(kernel: Kernel, task: Task) -> str | None:
    """From the brief, since what the user edits must not come back redacted."""
    notes = kernel.services.briefs.load(task.id).flow if EDIT.applies(task) else None
    return as_yaml(notes.roadmap) if notes and notes.roadmap else None


async def edit(kernel: Kernel, task_id: str, env: Env, steps: str, replaces: str | None) -> Task:
    async with kernel.holding(task_id, EDIT) as journal:
        if replaces not in (None, source(kernel, journal.task)):
            raise OrchestrataError(
                "The roadmap has changed since you opened it.",
                f"See it with `orchestrata roadmap show {task_id}`.",
            )
        brief = kernel.services.briefs.load(task_id)
        assert brief.flow
        brief.flow.roadmap = await written(kernel, journal.task.checkout, env, brief.intent, steps)
        async with with_brief(kernel.services, brief):
            await journal.record(roadmap=brief.flow.roadmap)
    return kernel.stored(task_id)


async def start(kernel: Kernel, task_id: str, env: Env) -> Task:
    """The steps' criteria and checks become the whole task's too.

    What the user said of earlier drafts is not passed on: the steps run as they were approved.
    """
    async with kernel.holding(task_id, _START) as journal:
        task, brief = journal.task, kernel.services.briefs.load(task_id)
        assert brief.flow and brief.flow.roadmap
        steps = brief.flow.roadmap.steps
        brief.flow.approved, brief.attempts_before = True, task.attempts
        brief.responses, brief.flow.planned_for = (), 0
        criteria = dict.fromkeys(
            [*brief.intent.accept, *(c for step in steps for c in step.accept)]
        )
        approval = given_approval(task, "roadmap", detail=as_yaml(brief.flow.roadmap))
        acceptance = tuple(map(Criterion, criteria))
        changes = {"acceptance": acceptance, "roadmap": brief.flow.roadmap, "summary": ""}
        await kernel.restart(journal, brief, env, approval, **changes)
    return kernel.stored(task_id)
