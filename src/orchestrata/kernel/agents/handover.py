"""One agent goes on from another's saved work."""

from orchestrata.domain.events import Handover, Progress, ToolCall
from orchestrata.domain.text import one_line, some
from orchestrata.kernel.executor import Executor
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.permissions.policies import tools_of

_STEPS = 30
_STEP_CHARS = 400
_PATHS = 40


async def hand_over(job: Job, journal: Journal, executor: Executor, reason: str) -> None:
    """A conversation cannot pass between harnesses, so the new agent gets a summary of it."""
    task, brief = journal.task, job.brief
    if brief.token:
        brief.token = await _delegated_anew(job, brief.token)
    brief.conversation, brief.handover = None, _summary(job, journal)
    await job.services.briefs.save(brief)
    # The workspace may still hold a token of the last agent's login, which must stay known.
    login = job.choice.login.name if job.choice.login else task.login
    journal.record(agent=job.choice.name, driver=executor.driver, login=login)
    journal.record(notices=tuple(dict.fromkeys((*task.notices, *job.access.notices()))))
    journal.tell(Handover(task.agent, job.choice.name, reason))


async def _delegated_anew(job: Job, token: str) -> str:
    """A new token for a child's fallback, which is authorised afresh and gets no more rights."""
    services, task_id = job.services, job.brief.task_id
    hops = services.signer.verify(token, task_id).hops
    hop, parent = hops[-1], services.live[hops[-2].task]
    tools = tuple(tool for tool in tools_of(job.choice.agent) if tool in hop.tools)
    return await parent.authority.delegate(
        job.choice, task_id, tools=tools, allow=hop.allow, limits=hop.limits
    )


def _summary(job: Job, journal: Journal) -> str:
    """The work so far, taken from the ledger: there may be no model left to write a summary."""
    task, steps = journal.task, []
    for event in job.services.ledger.latest_events(task.id, (Progress.kind, ToolCall.kind), _STEPS):
        match event.payload:
            case Progress(text):
                steps.append(f"- said: {one_line(text, _STEP_CHARS)}")
            case ToolCall(_, tool, summary):
                steps.append(f"- used {tool}: {one_line(summary, _STEP_CHARS)}")
    lines = [f"Changed so far: {some(task.artifacts, _PATHS)}."] if task.artifacts else []
    lines += ["The last steps, oldest first:", *reversed(steps)] if steps else []
    lead = f"You are taking this task over from the agent `{task.agent}`."
    return "\n".join([lead, *lines]) if lines else ""
