"""Reading what the tracker now says of the claimed issues."""

import collections
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from orchestrata.domain.issues import Issue, Reply, TrackerError
from orchestrata.ledger.stamps import stamp_of
from orchestrata.trackers.base import Tracker
from orchestrata.trackers.service.case import Case

# Our clock and the tracker's may differ by this much.
_SKEW_SECONDS = 900
# With more, the fault is the tracker's.
_MAX_MALFORMED = 3


class Reading(NamedTuple):
    """`replies` has an entry for each case that could be read."""

    active: list[Issue]
    replies: dict[str, list[Reply]]


async def read(tracker: Tracker, cases: Mapping[str, Case], *, with_active: bool) -> Reading:
    """Sets each case's `issue`, unless we have moved that issue since the read began."""
    moves = {issue_id: case.moves for issue_id, case in cases.items()}
    active = await tracker.by_states(tracker.active_states) if with_active else []
    issues = {issue.id: issue for issue in active}
    malformed: dict[str, TrackerError] = {}
    others = await _by_ids(tracker, sorted(cases.keys() - issues.keys()), malformed)
    issues |= {issue.id: issue for issue in others}
    replies = collections.defaultdict(list)
    if known := [issues[issue_id] for issue_id in cases if issue_id in issues]:
        since = min(cases[issue.id].claim.since for issue in known)
        for reply in await tracker.replies(known, earlier(since)):
            replies[reply.issue_id].append(reply)
    for issue_id, case in cases.items():
        if issue_id in malformed:
            case.note_trouble(malformed[issue_id])
        elif case.moves == moves[issue_id]:
            case.issue = issues.get(issue_id)
    return Reading(active, {each: replies[each] for each in cases if each not in malformed})


def earlier(stamp: str) -> str:
    """The earliest that the tracker's clock may have shown at that time."""
    return stamp_of(datetime.fromisoformat(stamp).timestamp() - _SKEW_SECONDS)


async def _by_ids(
    tracker: Tracker, ids: Sequence[str], malformed: dict[str, TrackerError]
) -> list[Issue]:
    """A malformed record, such as a file with a typo, is found by halves and holds up no other."""
    try:
        return await tracker.by_ids(ids)
    except TrackerError as error:
        if error.code != "tracker_response" or len(malformed) == _MAX_MALFORMED:
            raise
        if len(ids) == 1:
            malformed[ids[0]] = error
            return []
    halves = ids[: len(ids) // 2], ids[len(ids) // 2 :]
    return [issue for half in halves for issue in await _by_ids(tracker, half, malformed)]
