"""Bringing one issue and its task into line. A step can be cut short anywhere, and run again."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue, Reply
from orchestrata.domain.records import CLOSED, Task
from orchestrata.kernel.delivery import following
from orchestrata.ledger.stamps import now
from orchestrata.trackers.service import comments, outcomes, rules
from orchestrata.trackers.service.case import Case
from orchestrata.trackers.service.context import Context
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.service.reading import earlier
from orchestrata.trackers.service.starting import digest, dispatch


async def step(case: Case, context: Context, replies: Sequence[Reply]) -> None:
    """Do what the case needs next, by its issue and `replies` as they have just been read."""
    claim, task, began = case.claim, case.task, now()
    # A live run keeps the tracker and the tools that it began with.
    if not (task and task.id in context.kernel.services.live):
        case.context = context
    try:
        await _step(case, case.issue, replies)
        # Each change of `since` is a write to the ledger, so it moves on only now and then.
        if case.issue and not case.unheard(replies) and claim.since < earlier(began):
            claim.since = began
    finally:
        await case.save()


async def _step(case: Case, issue: Issue | None, replies: Sequence[Reply]) -> None:
    """`issue` is None if the tracker no longer has it."""
    context, claim, task = case.context, case.claim, case.task
    if issue and claim.is_moving and rules.is_in(issue.state, [claim.moved_to]):
        claim.state, claim.is_moving = issue.state, False
    if issue and context.is_terminal(issue):
        await _release(case, task, issue.state)
    elif task and case.is_at_work(task):
        await _watch(case, issue, task, case.unheard(replies))
    elif issue is None and (task is None or task.status in CLOSED):
        await _release(case, task, "gone")
    elif issue is None or not rules.is_routable(issue, context.workflow):
        return
    elif not (task and task.waiting_for in ("answer", "approval")):
        await _between_runs(case, issue, case.unheard(replies))
    elif case.takes_work(issue):
        await _relay_question(case, issue, task, case.unheard(replies))


async def _release(case: Case, task: Task | None, state: str) -> None:
    """Close the task, remove the issue's folder, and give up the claim."""
    context, claim = case.context, case.claim
    if task and task.status not in CLOSED:
        await case.stop(f"Its issue is {state}.")
        await _look_at_pull_request(case)
    identifier = claim.issue.identifier
    await context.places.remove(
        context.workflow, identifier, task.id if task else None, context.env
    )
    claim.released = True
    tell("released", claim.issue, state=state)


async def _watch(case: Case, issue: Issue | None, task: Task, replies: Sequence[Reply]) -> None:
    """Stop a run whose issue no longer wants it.

    One that began outside the active states, to answer a review, may go on in that state.
    """
    context, claim = case.context, case.claim
    if issue is None or not rules.is_routable(issue, context.workflow):
        await case.stop("Its issue is no longer for this workflow.")
    elif not (context.is_active(issue) or rules.is_in(issue.state, [claim.state])):
        await case.stop(f"Its issue was moved to {issue.state}.")
        claim.state = issue.state
    else:
        claim.state, claim.due, claim.error = issue.state, None, None
        claim.paused = claim.held = False
        if task.status == "waiting":
            await _relay_question(case, issue, task, replies)


async def _relay_question(case: Case, issue: Issue, task: Task, replies: Sequence[Reply]) -> None:
    """Post what the task waits for. Only a reply that comes after that is its answer."""
    claim = case.claim
    key = f"need {task.runs[-1]} {claim.answered} {comments.key_of(task.reasons[0])}"
    if claim.asked != key:
        claim.asked, claim.before_question = key, tuple(reply.id for reply in replies)
        await case.save()
    if claim.reported != key:
        await case.post(issue, key, comments.need(task))
        claim.reported = key
    answers = [reply for reply in replies if reply.id not in claim.before_question]
    if answers and task.waiting_for == "answer":
        # They count as heard in the transaction that gives them to the agent.
        after = replace(claim, heard=case.heard_with(answers), answered=claim.answered + 1)
        text = "\n\n".join(reply.text for reply in answers)
        await case.context.kernel.respond(task.id, case.context.env, text, after)
        claim.heard, claim.answered = after.heard, after.answered


async def _between_runs(case: Case, issue: Issue, replies: Sequence[Reply]) -> None:
    """Report the last outcome. Then go on, for the issue's sake or else its pull request's."""
    context = case.context
    was_moved = not rules.is_in(issue.state, [case.claim.state])
    try:
        has_feedback = await _look_at_pull_request(case)
        issue = await outcomes.deal_with(case, issue)
    except OrchestrataError:
        # What cannot be pushed or moved must not keep a person from sending it back.
        if await _start_if_due(case, issue, replies, was_moved):
            return
        raise
    if await _start_if_due(case, issue, replies, was_moved) or not case.takes_work(issue):
        return
    if (task := case.task) and task.pull_request and not case.is_at_work(task):
        if has_feedback:
            is_due = context.slots.take(issue, context.workflow)
        else:
            is_due = task.pull_request.owes_reply and task.status in ("needs_work", "blocked")
        if is_due:
            await following.follow_up(context.kernel, task.id, context.forge_env)


async def _look_at_pull_request(case: Case) -> bool:
    """Whether it has feedback. If it has been merged or closed, then so is the task."""
    kernel, env, task = case.context.kernel, case.context.forge_env, case.task
    if not (task and task.pull_request) or task.status in CLOSED:
        return False
    news = await following.news(kernel, task, env)
    if news.state != "open":
        await following.follow_up(kernel, task.id, env)
    return bool(news.feedback)


async def _start_if_due(
    case: Case, issue: Issue, replies: Sequence[Reply], was_moved: bool
) -> bool:
    """Start a run if one is due, and say whether that was tried."""
    claim, task, is_active = case.claim, case.task, case.context.is_active(issue)
    if task and case.is_at_work(task):
        return False
    was_cut_short = task is not None and task.waiting_for == "tracker"
    if not is_active:
        claim.state = issue.state
        if was_cut_short and (was_moved or not case.takes_work(issue)):
            await case.stop(f"Its issue was moved to {issue.state}.")
            return False
        if task is None or task.status in CLOSED or not case.takes_work(issue):
            claim.due = None
            return False
    is_back = is_active and claim.paused and task is not None and task.status == "cancelled"
    is_due = claim.due is not None and claim.due <= time.time()
    is_due |= (was_cut_short or is_back) and not claim.held
    was_moved &= is_active
    if is_due or was_moved or replies or digest(issue) != claim.seen:
        return await dispatch(case, issue, replies, was_moved=was_moved, is_due=is_due)
    return False
