"""The specification's rules for which issue runs, and when."""

import collections
from collections.abc import Iterable

from orchestrata.domain.issues import Issue, Workflow
from orchestrata.trackers.common import fold

CONTINUATION_SECONDS = 1
_FIRST_BACKOFF_SECONDS = 10
_MOST_DOUBLINGS = 10


def is_in(state: str, states: Iterable[str]) -> bool:
    return fold(state) in map(fold, states)


def is_routable(issue: Issue, workflow: Workflow) -> bool:
    required = map(fold, workflow.tracker.required_labels)
    return issue.dispatchable and all(label and label in issue.labels for label in required)


def rank(issue: Issue) -> tuple[int, bool, str, str]:
    priority = issue.priority if issue.priority in (1, 2, 3, 4) else 5
    return priority or 5, issue.created_at is None, issue.created_at or "", issue.identifier


def backoff(failures: int, workflow: Workflow) -> float:
    delay = _FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, _MOST_DOUBLINGS)
    return min(delay, workflow.max_backoff_seconds)


def has_slot(state: str, running: Iterable[str], workflow: Workflow) -> bool:
    """`running` holds the latest state of each issue that is being worked on."""
    counts = collections.Counter(map(fold, running))
    own = workflow.slots_by_state.get(fold(state), workflow.slots)
    return counts.total() < workflow.slots and counts[fold(state)] < own
