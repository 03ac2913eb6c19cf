"""`serve --issue`: the same steps for one issue alone, with no retry."""

import time

from orchestrata.domain.errors import UsageError
from orchestrata.domain.issues import Issue, TrackerError
from orchestrata.trackers.service import steps
from orchestrata.trackers.service.case import Case, new_claim
from orchestrata.trackers.service.logs import tell
from orchestrata.trackers.service.reading import read
from orchestrata.trackers.service.service import Service


async def run_once(service: Service, identifier: str) -> Case:
    """Until its task has settled or needs a person, and that has been reported."""
    context, cases = service.context, service.cases
    issue = await _wanted(service, identifier)
    case = cases.get(issue.id) or Case(context, new_claim(context, issue))
    cases.clear()
    cases[issue.id] = case
    if case.claim.error:
        case.claim.due = 0
    while not await _step_to_rest(service, case):
        until = time.monotonic() + context.workflow.poll_seconds
        while cases.at_work() and time.monotonic() < until:
            await service.rest(until - time.monotonic())
            await service.activity.stop_stalled(context.workflow)
    return case


async def _step_to_rest(service: Service, case: Case) -> bool:
    """Take one step, and say whether it was the last. An outage is outlasted only by a run."""
    cases, issue_id = service.cases, case.claim.issue.id
    try:
        _, replies = await read(service.context.tracker, cases, with_active=False)
        # Only now, since a task that settled during the read is reported by this very step.
        before = case.task
        if issue_id in replies:
            await steps.step(case, service.context, replies[issue_id])
    except TrackerError as error:
        if not cases.at_work():
            raise
        tell("poll_failed", error=error)
        return False
    return case.claim.released or (case.task == before and not cases.at_work())


async def _wanted(service: Service, identifier: str) -> Issue:
    context = service.context
    issue = await context.tracker.find(identifier)
    if issue is None:
        raise UsageError(f"The tracker has no issue {identifier}.")
    if issue.id not in service.cases and not context.is_eligible(issue):
        raise UsageError(f"{issue.identifier} is not for this workflow.", context.misfit(issue))
    if not await context.ordered(issue):
        raise UsageError(
            f"Nobody with write access has written {issue.identifier}, or labelled it since "
            "it was last edited.",
            "Read it, and give it each required label, or with none `orchestrata`.",
        )
    return issue
