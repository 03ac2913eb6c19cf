"""What follows when an issue's task settles: a pull request, a comment, a move, or another run."""

import time

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.issues import Issue, TrackerError
from orchestrata.domain.pulls import Held
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.threads import off_loop
from orchestrata.kernel.delivery import publishing
from orchestrata.kernel.delivery.push_retries import GivenUp
from orchestrata.kernel.tasks import lifecycle
from orchestrata.kernel.tasks.cleanup import storage_of
from orchestrata.trackers.common import fold
from orchestrata.trackers.service import comments, rules
from orchestrata.trackers.service.activity import STALLED
from orchestrata.trackers.service.case import Case
from orchestrata.trackers.service.logs import tell

_GIVEN_UP = "It is not tried again: it has made too little progress."
_TRANSIENT = ("tracker_request", "tracker_status", "tracker_rate_limited")
_DONE = ("done", "closed", "completed")


async def deal_with(case: Case, issue: Issue) -> Issue:
    """Once for each outcome. Returns the issue as it then stands."""
    claim, task = case.claim, case.task
    if task is None or task.waiting_for == "tracker":
        return issue
    if claim.reported == _key(task):
        return await _move_again(case, issue, task)
    if claim.paused and task.status == "cancelled":
        return issue
    if _is_to_be_pushed(case, task):
        task = await _publish(case, issue, task)
        if task.status in ACTIVE:
            # It met what others had pushed, and is with its agent again.
            return issue
    if task.status == "landed":
        issue = await _move(case, issue, task, _final_state(case))
    elif task.status == "resolved":
        issue = await _hand_in(case, issue, task)
    elif task.status != "rejected":
        await _retry_or_report(case, issue, task)
    claim.reported, claim.commit = _key(task), task.commit
    await case.save()
    tell("settled", issue, task_id=task.id, session_id=task.session_id, outcome=task.status)
    return issue


def _key(task: Task) -> str:
    """Tells one outcome from the next."""
    is_pushed = task.pull_request is not None and task.pull_request.commit == task.commit
    return f"{task.id} {task.attempts} {task.status}{' pushed' * is_pushed}"


def _is_to_be_pushed(case: Case, task: Task) -> bool:
    """A held change is tried too if it has a pull request, as its hold may be an accepted one."""
    wanted = case.context.workflow.pull_requests
    is_wanted = case.claim.wanted_pull_request is not None if wanted is None else wanted
    is_due = task.pull_request is not None or (is_wanted and task.status == "resolved")
    return is_due and lifecycle.is_approvable(task)


async def _hand_in(case: Case, issue: Issue, task: Task) -> Issue:
    """Report work that has passed, and move its issue on. With nowhere to go, it gets a turn."""
    context, claim = case.context, case.claim
    is_closing = rules.is_in(claim.wanted_state or "", context.tracker.terminal_states)
    state = (None if is_closing else claim.wanted_state) or context.tracker.review_state
    is_done = state or is_closing or task.pull_request or context.once
    has_turn = context.is_active(issue) and claim.turns < context.workflow.max_turns
    if not is_done and has_turn and await _has_progressed(case, task):
        claim.failures = claim.fruitless = 0
        claim.due = time.time() + rules.CONTINUATION_SECONDS
        return issue
    await case.post(issue, f"outcome {_key(task)}", comments.outcome(task))
    # We may have made the move before a crash, and a person another since.
    is_overtaken = claim.is_moving and not rules.is_in(issue.state, [claim.state])
    if context.is_active(issue) and not is_overtaken:
        return await _move(case, issue, task, state)
    return issue


async def _publish(case: Case, issue: Issue, task: Task) -> Task:
    """A failure is told once, and once more if it is given up."""
    context = case.context
    title, body = case.claim.wanted_pull_request or (None, None)
    try:
        task = await publishing.publish(
            context.kernel, task.id, context.forge_env, by_person=False, title=title, body=body
        )
    except Held:
        return context.kernel.stored(task.id)
    except OrchestrataError as error:
        is_final = isinstance(error, GivenUp)
        again = "" if is_final else ", and that is tried again"
        text = comments.outcome(task, f"It could not be pushed{again}. {error}")
        await case.post(issue, f"unpushed {task.id} {task.attempts}{' at last' * is_final}", text)
        raise
    case.claim.wanted_pull_request = None
    return task


async def _retry_or_report(case: Case, issue: Issue, task: Task) -> None:
    """Only a harness that failed or stalled is retried. A refused change has had its attempts."""
    remark = ""
    run = case.context.kernel.services.ledger.run(task.runs[-1]) if task.runs else None
    is_new_failure = run is not None and run.status == "failed" and run.reasons == task.reasons
    if task.reasons == (STALLED,) or (task.status == "blocked" and is_new_failure):
        if case.fail(" ".join(task.reasons), has_progressed=await _has_progressed(case, task)):
            return
        remark = "" if case.context.once else _GIVEN_UP
    await case.post(issue, f"outcome {_key(task)}", comments.outcome(task, remark))


async def _has_progressed(case: Case, task: Task) -> bool:
    """Whether its files differ from those at the last outcome."""
    before = case.claim.commit
    if before is None or task.commit is None:
        return task.commit is not None
    repository = await storage_of(case.context.kernel.services, task, case.context.env)
    return bool(await off_loop(repository.changes, before, task.commit))


def _final_state(case: Case) -> str | None:
    """An issue is closed only when its work has landed."""
    terminal, wanted = case.context.tracker.terminal_states, case.claim.wanted_state
    if wanted and rules.is_in(wanted, terminal):
        return wanted
    return next((state for word in _DONE for state in terminal if fold(state) == word), None)


async def _move_again(case: Case, issue: Issue, task: Task) -> Issue:
    """A refused move is tried when the file changes or `serve` starts, unless a person made one."""
    context, claim = case.context, case.claim
    is_due = claim.unmoved == _key(task) and case.refused_under is not context
    if not (is_due and context.is_active(issue) and rules.is_in(issue.state, [claim.state])):
        return issue
    state = _final_state(case) if task.status == "landed" else context.tracker.review_state
    return await _move(case, issue, task, state)


async def _move(case: Case, issue: Issue, task: Task, state: str | None) -> Issue:
    if state is None:
        return issue
    claim = case.claim
    try:
        issue, claim.unmoved = await case.move(issue, state), ""
    except OrchestrataError as error:
        if isinstance(error, TrackerError) and error.code in _TRANSIENT:
            raise
        text = f"Orchestrata could not move this issue to {state}. {error}"
        key = f"unmoved {task.id} {claim.attempt} {comments.key_of(state)}"
        await case.post(issue, key, text)
        claim.is_moving, claim.unmoved, case.refused_under = False, _key(task), case.context
    if state == claim.wanted_state:
        claim.wanted_state = None
    return issue
