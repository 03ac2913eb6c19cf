"""Linear's records as ours. An optional value that is not what it should be becomes null."""

from collections.abc import Collection
from datetime import datetime

from orchestrata.domain.issues import Blocker, Issue, Reply, TrackerError
from orchestrata.trackers import common
from orchestrata.trackers.common import as_list, dig, text_at
from orchestrata.trackers.linear import marks

_UNSTARTED = ("triage", "backlog", "unstarted")


def issue_from(node: object, terminal: Collection[str], assignee: str | None) -> Issue:
    """`assignee` is an id or an email address, in lower case."""
    id, identifier, title = (text_at(node, key) for key in ("id", "identifier", "title"))
    state = text_at(node, "state", "name")
    if not (id and identifier and title and state):
        name = identifier or id or "An issue"
        raise TrackerError("tracker_response", f"{name} lacks its id, identifier, title or state.")
    blockers = tuple(
        Blocker(
            text_at(relation, "issue", "id"),
            text_at(relation, "issue", "identifier"),
            text_at(relation, "issue", "state", "name"),
        )
        for relation in as_list(dig(node, "inverseRelations", "nodes"))
        if dig(relation, "type") == "blocks"
    )
    unstarted = common.fold(state) == "todo" or dig(node, "state", "type") in _UNSTARTED
    assigned = (common.fold(text_at(node, "assignee", key) or "") for key in ("id", "email"))
    priority = dig(node, "priority")
    return Issue(
        id=id,
        identifier=identifier,
        title=title,
        state=state,
        dispatchable=(not assignee or assignee in assigned)
        and not (unstarted and common.blocked(blockers, terminal)),
        description=text_at(node, "description"),
        priority=int(priority) if type(priority) in (int, float) and priority % 1 == 0 else None,
        labels=common.labels(
            text_at(label, "name") or "" for label in as_list(dig(node, "labels", "nodes"))
        ),
        blocked_by=blockers,
        branch_name=text_at(node, "branchName"),
        url=text_at(node, "url"),
        assignee_id=text_at(node, "assignee", "id"),
        native_ref={"id": id},
        created_at=_time(node, "createdAt"),
        updated_at=_time(node, "updatedAt"),
    )


def reply_from(node: object) -> Reply | None:
    """None, unless a person in the workspace wrote it themselves."""
    id, issue_id, text = text_at(node, "id"), text_at(node, "issue", "id"), text_at(node, "body")
    author, created_at = text_at(node, "user", "displayName"), _time(node, "createdAt")
    if not (id and issue_id and text and author and created_at):
        return None
    if dig(node, "user", "app") or dig(node, "botActor") or dig(node, "externalUser"):
        return None
    if marks.written_by("orchestrata", id, issue_id) or marks.written_by("agent", id, issue_id):
        return None
    return Reply(id, issue_id, author, text, created_at)


def _time(node: object, key: str) -> str | None:
    text = text_at(node, key) or ""
    try:
        return text if datetime.fromisoformat(text).tzinfo else None
    except ValueError:
        return None
