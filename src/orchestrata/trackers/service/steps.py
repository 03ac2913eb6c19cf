"""Bringing one issue and its task into line. A step can be cut short anywhere, and run again."""

import hashlib
import time
from collections.abc import Sequence

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue, Reply, TrackerError
from orchestrata.domain.records import ACTIVE, CLOSED, Task
from orchestrata.kernel import following
from orchestrata.trackers.common import fold
from orchestrata.trackers.service import comments, outcomes, rules
from orchestrata.trackers.service.case import Case, digest, said
from orchestrata.trackers.service.logs import tell

NO_SLOT = "no available orchestrator slots"

_GO_ON = "The issue is still active. Finish what is left; if nothing is, change nothing and say so."


async def step(case: Case, issue: Issue | None, replies: Sequence[Reply]) -> None:
    """`issue` is None if the tracker no longer has it."""
    task = case.task
    if issue and case.setting.is_terminal(issue):
        await _close(case, issue, task)
    elif task and is_at_work(case, task):
        await _watch(case, issue, task, case.unheard(replies))
    elif issue:
        await _between_runs(case, issue, task, case.unheard(replies))
    else:
        case.claim.due, case.claim.released = None, task is None or task.status in CLOSED


def is_at_work(case: Case, task: Task) -> bool:
    services = case.setting.kernel.services
    return task.status in ACTIVE or task.id in services.live


async def _close(case: Case, issue: Issue, task: Task | None) -> None:
    setting = case.setting
    if task and task.status not in CLOSED:
        await case.stop(f"Its issue is {issue.state}.")
        kernel, env = setting.kernel, setting.forge_env
        if task.pull_request and (await following.news(kernel, task, env)).state != "open":
            await following.follow_up(kernel, task.id, env)
    await setting.places.remove(
        setting.workflow, case.claim.issue.identifier, task.id if task else None, setting.env
    )
    case.claim.released = True
    tell("released", issue, state=issue.state)


async def _watch(case: Case, issue: Issue | None, task: Task, replies: Sequence[Reply]) -> None:
    """A run that began outside the active states, for a review, may go on in that state."""
    setting = case.setting
    if issue is None or not rules.is_routable(issue, setting.workflow):
        await case.stop("Its issue is no longer for this workflow.")
    elif not setting.is_active(issue) and fold(issue.state) != fold(case.claim.state):
        await case.stop(f"Its issue was moved to {issue.state}.")
        case.claim.state = issue.state
    else:
        case.claim.state = issue.state
        if task.status == "waiting":
            await _attend(case, issue, task, replies)


async def _attend(case: Case, issue: Issue, task: Task, replies: Sequence[Reply]) -> None:
    """Only a reply that comes after a question has been posted answers it."""
    setting, claim = case.setting, case.claim
    about = hashlib.sha256(task.reasons[0].encode()).hexdigest()[:16]
    key = f"need {task.runs[-1]} {claim.answered} {about}"
    if claim.reported != key:
        claim.before_question = tuple(reply.id for reply in replies)
        await case.save()
        await case.post(issue, key, comments.need(task))
        claim.reported = key
        return
    answers = [reply for reply in replies if reply.id not in claim.before_question]
    if answers and task.waiting_for == "answer":
        await setting.kernel.respond(task.id, setting.env, "\n\n".join(r.text for r in answers))
        case.hear(answers)
        claim.answered += 1


async def _between_runs(
    case: Case, issue: Issue, task: Task | None, replies: Sequence[Reply]
) -> None:
    setting, claim = case.setting, case.claim
    if task and task.waiting_for in ("answer", "approval"):
        await _attend(case, issue, task, replies)
        return
    was_moved = fold(issue.state) != fold(claim.state)
    if task and task.waiting_for != "tracker":
        try:
            issue = await outcomes.deal_with(case, issue, task)
        except OrchestrataError:
            # What cannot be pushed or moved must not keep a person from sending it back.
            if not replies:
                raise
    if not rules.is_routable(issue, setting.workflow):
        return
    if not setting.is_active(issue):
        await _while_inactive(case, issue, task, replies, was_moved)
        return
    is_due = claim.due is not None and claim.due <= time.time()
    was_stopped = (
        task is not None
        and not claim.error
        and (task.waiting_for == "tracker" or _is_paused(case, task))
    )
    if is_due or was_stopped or was_moved or replies or digest(issue) != claim.seen:
        await _dispatch(case, issue, replies, was_moved=was_moved, is_due=is_due or was_stopped)
    elif task:
        await _follow_pull_request(case, issue, task)


def _is_paused(case: Case, task: Task) -> bool:
    return case.claim.paused and task.status == "cancelled"


async def _while_inactive(
    case: Case, issue: Issue, task: Task | None, replies: Sequence[Reply], was_moved: bool
) -> None:
    """Work that has been handed in still takes feedback. Any other waits for an active state."""
    claim = case.claim
    claim.state, claim.due = issue.state, None
    if task and task.waiting_for == "tracker" and was_moved:
        await case.stop(f"Its issue was moved to {issue.state}.")
    elif task and task.status not in CLOSED and not _is_paused(case, task):
        if replies or task.waiting_for == "tracker":
            await _dispatch(case, issue, replies, was_moved=False, is_due=not replies)
        else:
            await _follow_pull_request(case, issue, task)


async def _follow_pull_request(case: Case, issue: Issue, task: Task) -> None:
    setting = case.setting
    if task.pull_request and task.status not in CLOSED:
        found = await following.news(setting.kernel, task, setting.forge_env)
        owes_word = task.pull_request.owes_reply
        if found.state != "open" or (setting.take_slot(issue) if found.feedback else owes_word):
            await following.follow_up(setting.kernel, task.id, setting.forge_env)


async def _dispatch(
    case: Case, issue: Issue, replies: Sequence[Reply], *, was_moved: bool, is_due: bool
) -> None:
    """A person's word starts the counts afresh."""
    setting, claim = case.setting, case.claim
    if not setting.take_slot(issue):
        claim.error = NO_SLOT if claim.due is not None else claim.error
        return
    ordered = await setting.tracker.ordered(issue)
    if ordered is None:
        claim.seen, claim.due, claim.released = digest(issue), None, case.task is None
        case.is_unordered = True
        return
    news = [*map(said, replies)]
    if was_moved:
        news.append(f"The issue has been moved to {issue.state}.")
    if claim.ordered not in ("", digest(ordered)):
        news.append(f"The issue now reads: {ordered.title}\n\n{ordered.description or ''}")
    if news:
        claim.turns = claim.failures = claim.fruitless = 0
    if news or is_due:
        is_continuation = not news and (task := case.task) is not None and task.status == "resolved"
        await _start(case, ordered, _GO_ON if is_continuation else "\n\n".join(news), replies)
    claim.seen, claim.ordered = digest(issue), digest(ordered)


async def _start(case: Case, issue: Issue, news: str, replies: Sequence[Reply]) -> None:
    claim = case.claim
    try:
        await case.start(issue, "\n\n".join(filter(None, (claim.untold, news))))
        claim.untold = ""
    except TrackerError:
        raise
    except OrchestrataError as error:
        claim.untold = "\n\n".join(filter(None, (claim.untold, news)))
        claim.paused = False
        problem = case.setting.kernel.services.redactor.redact(str(error))
        if not case.fail(problem):
            key = f"held {claim.attempt} {hashlib.sha256(problem.encode()).hexdigest()[:16]}"
            await case.post(issue, key, comments.held(problem))
    case.hear(replies)
