"""Bringing one issue and its task into line. A step can be cut short anywhere, and run again."""

import time
from collections.abc import Sequence

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue, Reply
from orchestrata.domain.records import ACTIVE, CLOSED, Task
from orchestrata.kernel import following
from orchestrata.trackers.service import comments, outcomes, rules
from orchestrata.trackers.service.case import Case, digest, said, short_digest
from orchestrata.trackers.service.logs import tell

NO_SLOT = "no available orchestrator slots"


async def step(case: Case, issue: Issue | None, replies: Sequence[Reply]) -> None:
    """`issue` is None if the tracker no longer has it."""
    setting, claim, task = case.setting, case.claim, case.task
    if issue and claim.is_moving and rules.is_in(issue.state, [claim.moved_to]):
        claim.state, claim.is_moving = issue.state, False
    if issue and setting.is_terminal(issue):
        await _close(case, task, issue.state)
    elif task and is_at_work(case, task):
        await _watch(case, issue, task, case.unheard(replies))
    elif issue is None and (task is None or task.status in CLOSED):
        await _close(case, task, "gone")
    elif issue is None or not rules.is_routable(issue, setting.workflow):
        return
    elif not (task and task.waiting_for in ("answer", "approval")):
        await _between_runs(case, issue, case.unheard(replies))
    elif case.takes_work(issue):
        await _attend(case, issue, task, case.unheard(replies))


def is_at_work(case: Case, task: Task) -> bool:
    return task.status in ACTIVE or task.id in case.setting.kernel.services.live


async def _close(case: Case, task: Task | None, state: str) -> None:
    setting, claim = case.setting, case.claim
    if task and task.status not in CLOSED:
        await case.stop(f"Its issue is {state}.")
        await _look_at_pull_request(case)
    identifier = claim.issue.identifier
    await setting.places.remove(
        setting.workflow, identifier, task.id if task else None, setting.env
    )
    claim.released = True
    tell("released", claim.issue, state=state)


async def _watch(case: Case, issue: Issue | None, task: Task, replies: Sequence[Reply]) -> None:
    """A run that began outside the active states, for a review, may go on in that state."""
    setting, claim = case.setting, case.claim
    if issue is None or not rules.is_routable(issue, setting.workflow):
        await case.stop("Its issue is no longer for this workflow.")
    elif not (setting.is_active(issue) or rules.is_in(issue.state, [claim.state])):
        await case.stop(f"Its issue was moved to {issue.state}.")
        claim.state = issue.state
    else:
        claim.state, claim.due, claim.error = issue.state, None, None
        claim.paused = claim.held = False
        if task.status == "waiting":
            await _attend(case, issue, task, replies)


async def _attend(case: Case, issue: Issue, task: Task, replies: Sequence[Reply]) -> None:
    """Only a reply that comes after a question has been posted answers it."""
    claim = case.claim
    key = f"need {task.runs[-1]} {claim.answered} {short_digest(task.reasons[0])}"
    if claim.asked != key:
        claim.asked, claim.before_question = key, tuple(reply.id for reply in replies)
        await case.save()
    if claim.reported != key:
        await case.post(issue, key, comments.need(task))
        claim.reported = key
    answers = [reply for reply in replies if reply.id not in claim.before_question]
    if answers and task.waiting_for == "answer":
        await case.answer(task, answers)


async def _between_runs(case: Case, issue: Issue, replies: Sequence[Reply]) -> None:
    setting = case.setting
    was_moved = not rules.is_in(issue.state, [case.claim.state])
    try:
        has_feedback = await _look_at_pull_request(case)
        issue = await outcomes.deal_with(case, issue)
    except OrchestrataError:
        # What cannot be pushed or moved must not keep a person from sending it back.
        if await _go_on(case, issue, replies, was_moved):
            return
        raise
    if await _go_on(case, issue, replies, was_moved) or not case.takes_work(issue):
        return
    if (task := case.task) and task.pull_request and not is_at_work(case, task):
        is_owed = task.pull_request.owes_reply and task.status in ("needs_work", "blocked")
        if setting.slots.take(issue, setting.workflow) if has_feedback else is_owed:
            await following.follow_up(setting.kernel, task.id, setting.forge_env)


async def _look_at_pull_request(case: Case) -> bool:
    """Whether it has feedback. If it has been merged or closed, then so is the task."""
    kernel, env, task = case.setting.kernel, case.setting.forge_env, case.task
    if not (task and task.pull_request) or task.status in CLOSED:
        return False
    news = await following.news(kernel, task, env)
    if news.state != "open":
        await following.follow_up(kernel, task.id, env)
    return bool(news.feedback)


async def _go_on(case: Case, issue: Issue, replies: Sequence[Reply], was_moved: bool) -> bool:
    """Start a run if one is due, and say whether that was tried."""
    claim, task, is_active = case.claim, case.task, case.setting.is_active(issue)
    if task and is_at_work(case, task):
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
        return await _dispatch(case, issue, replies, was_moved=was_moved, is_due=is_due)
    return False


async def _dispatch(
    case: Case, issue: Issue, replies: Sequence[Reply], *, was_moved: bool, is_due: bool
) -> bool:
    """A person's word starts the counts afresh. It is stored before anything is done about it."""
    setting, claim = case.setting, case.claim
    if not setting.slots.take(issue, setting.workflow):
        claim.error = NO_SLOT if claim.due is not None else claim.error
        return False
    if (ordered := await setting.ordered(issue)) is None:
        return False
    news = [*map(said, replies)]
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
    case.hear(replies)
    await case.save()
    await case.start(ordered)
    return True
