"""Giving an issue to the kernel: as a new task, or as one more turn of the task that it has."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.events import Answer
from orchestrata.domain.issues import Issue, Reply, TrackerError
from orchestrata.domain.records import CLOSED, Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.threads import patiently
from orchestrata.kernel.journal import Told
from orchestrata.kernel.tasks import lifecycle
from orchestrata.trackers.common import AGENT_LABEL
from orchestrata.trackers.service import comments
from orchestrata.trackers.service.case import Case, new_claim
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.workflow.prompt import agent_for, render

_NO_SLOT = "no available orchestrator slots"
_GO_ON = "The issue is still active. Finish what is left; if nothing is, change nothing and say so."
_EVER = "1970-01-01T00:00:00.000Z"


def digest(issue: Issue) -> str:
    """It changes when the issue's text does, or the label that picks its agent."""
    labels = [label for label in issue.labels if label.startswith(AGENT_LABEL)]
    return hashlib.sha256(msgspec.json.encode([issue.title, issue.description, labels])).hexdigest()


async def dispatch(
    case: Case, issue: Issue, replies: Sequence[Reply], *, was_moved: bool, is_due: bool
) -> bool:
    """Start a turn if one `is_due` or a person has done something, and say whether that was tried.

    A person's word starts the counts afresh. It is stored before anything is done about it.
    """
    context, claim = case.context, case.claim
    if not context.slots.take(issue, context.workflow):
        claim.error = _NO_SLOT if claim.due is not None else claim.error
        return False
    if (ordered := await context.ordered(issue)) is None:
        return False
    news = [*map(_quoted, replies)]
    if was_moved:
        news.append(f"The issue has been moved to {issue.state}.")
    if claim.ordered not in ("", digest(ordered)):
        news.append(f"The issue now reads: {ordered.title}\n\n{ordered.description or ''}")
    claim.seen, claim.ordered = digest(issue), digest(ordered)
    if news:
        claim.turns = claim.failures = claim.fruitless = 0
    elif not is_due:
        return False
    claim.state, claim.is_moving, claim.due = issue.state, False, 0
    claim.untold = "\n\n".join(filter(None, (claim.untold, *news)))
    claim.heard = case.heard_with(replies)
    await case.save()
    await _start(case, ordered)
    return True


async def _start(case: Case, issue: Issue) -> None:
    """`issue` has only the text and labels that may be taken as an order."""
    context, claim, task = case.context, case.claim, case.task
    try:
        agent = agent_for(context.source, issue)
    except UsageError as error:
        await case.post(issue, f"held {digest(issue)}", comments.held(str(error)))
        claim.due, claim.error, claim.held = None, str(error), True
        return
    try:
        text = render(context.workflow, issue, claim.attempt or None)
        if task is None or task.status in CLOSED:
            await _create(case, issue, agent, text)
        else:
            await _restart(case, task, agent, text)
    except TrackerError:
        raise
    except OrchestrataError as error:
        claim.held, problem = True, context.kernel.services.redactor.redact(str(error))
        if not case.fail(problem):
            key = f"held {claim.attempt} {comments.key_of(problem)}"
            await case.post(issue, key, comments.held(problem))
        return
    claim.due, claim.error, claim.untold = None, None, ""
    claim.paused = claim.held = False
    claim.attempt, claim.turns = claim.attempt + 1, claim.turns + 1
    tell("dispatched", issue, task_id=claim.task_id, attempt=claim.attempt - 1 or None)


async def _create(case: Case, issue: Issue, agent: str | None, text: str) -> None:
    """The task's id is stored first, so that a crash leaves no task without its claim."""
    context, claim = case.context, case.claim
    earlier = await context.tracker.replies([issue], _EVER)
    place = await context.places.open(context.workflow, issue, context.env)
    claim.task_id = context.kernel.services.new_task_id()
    claim.issue = replace(new_claim(context, issue).issue, in_clone=place.is_clone)
    claim.commit = claim.wanted_state = claim.wanted_pull_request = None
    claim.heard, claim.untold = case.heard_with(earlier), ""
    await case.save()
    labels = tuple(label for label in issue.labels if not label.startswith(AGENT_LABEL))
    await context.kernel.create(
        place.session,
        place.repository,
        context.env,
        Intent(text, agent, labels=labels, dirty=place.dirty),
        patiently,
        task_id=claim.task_id,
        issue=claim.issue,
        hooks=context.workflow.hooks,
        withheld=context.withheld,
        responses=tuple(map(_quoted, earlier)),
    )


async def _restart(case: Case, task: Task, agent: str | None, text: str) -> None:
    """With today's prompt, hooks and agent, and a fresh set of attempts."""
    context, kernel, news = case.context, case.context.kernel, case.claim.untold
    async with kernel.holding(task.id, lifecycle.RESPOND) as journal:
        brief = kernel.services.briefs.load(task.id)
        if agent and agent != brief.intent.agent:
            brief.conversation = None
        brief.intent = replace(brief.intent, text=text, agent=agent or brief.intent.agent)
        brief.hooks, brief.withheld = context.workflow.hooks, context.withheld
        brief.responded_to = None
        if news:
            brief.responses += (news,)
            brief.feedback = f"{news}\n\n{brief.feedback}".strip()
        elif task.status == "resolved":
            brief.feedback = _GO_ON
        spent = journal.task.attempts if news else journal.judged_attempts
        brief.attempts_before = max(brief.attempts_before, spent)
        # The news stops being untold in the transaction that tells it.
        told: list[Told] = [Answer(news), replace(case.claim, untold="")] if news else []
        await kernel.restart(journal, brief, context.env, *told)


def _quoted(reply: Reply) -> str:
    return f"{reply.author} wrote on the issue: {reply.text}"
