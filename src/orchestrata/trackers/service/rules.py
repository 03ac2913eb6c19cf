"""The specification's rules for which issue runs, and when."""

import collections
import re
from collections.abc import Iterable, Sequence

from orchestrata.domain.backoff import backoff
from orchestrata.domain.issues import Issue, Workflow
from orchestrata.trackers.common import fold

CONTINUATION_SECONDS = 1
_FIRST_BACKOFF_SECONDS = 10
_APPROVED = re.compile("merg|approved")


def is_in(state: str, states: Iterable[str]) -> bool:
    return fold(state) in map(fold, states)


def is_for_work(state: str, active: Sequence[str], review: str | None) -> bool:
    """Whether an agent may move its issue there before the gate. Later states say it is done."""
    return is_in(state, active[:2]) and not is_for_review(state, review)


def is_for_review(state: str, review: str | None) -> bool:
    return is_in(state, [review or ""]) or "review" in fold(state)


def says_approved(state: str) -> bool:
    return bool(_APPROVED.search(fold(state)))


def is_routable(issue: Issue, workflow: Workflow) -> bool:
    required = map(fold, workflow.tracker.required_labels)
    return issue.dispatchable and all(label and label in issue.labels for label in required)


def rank(issue: Issue) -> tuple[int, bool, str, str]:
    priority = issue.priority if issue.priority in (1, 2, 3, 4) else 5
    return priority or 5, issue.created_at is None, issue.created_at or "", issue.identifier


def retry_delay(failures: int, workflow: Workflow) -> float:
    return backoff(failures, _FIRST_BACKOFF_SECONDS, workflow.max_backoff_seconds)


def has_slot(state: str, running: Iterable[str], workflow: Workflow) -> bool:
    """`running` holds the latest state of each issue that is being worked on."""
    counts = collections.Counter(map(fold, running))
    own = workflow.slots_by_state.get(fold(state), workflow.slots)
    return counts.total() < workflow.slots and counts[fold(state)] < own
