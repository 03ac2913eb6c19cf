"""GitHub's issue, as the scheduler's."""

import re

from msgspec import Struct

from orchestrata.domain.issues import Issue, TrackerError
from orchestrata.forge.records import Account
from orchestrata.trackers import common

NUMBER = re.compile(r"[1-9][0-9]{0,8}")


class Record(Struct, frozen=True):
    """It takes any value, so that one malformed record does not fail its page."""

    id: object = None
    number: object = None
    title: object = None
    state: object = None
    body: object = None
    html_url: object = None
    node_id: object = None
    created_at: object = None
    updated_at: object = None
    labels: object = None
    user: object = None
    assignee: object = None
    pull_request: object = None


def issue_from(record: Record, repository: str) -> Issue:
    number, title, state = record.number, _text(record.title), _text(record.state)
    if not (type(number) is int and title and state):
        cause = f"GitHub's record of issue {number} lacks its number, title or state."
        raise TrackerError("tracker_response", cause)
    labels = record.labels if isinstance(record.labels, list) else []
    names = (each if isinstance(each, str) else _part(each, "name") for each in labels)
    return Issue(
        id=str(number),
        identifier=f"GH-{number}",
        title=title,
        state=state,
        dispatchable=record.pull_request is None,
        description=_text(record.body),
        labels=common.labels(filter(None, names)),
        url=_text(record.html_url),
        assignee_id=_part(record.assignee, "login"),
        native_ref={
            "repo": repository,
            "number": number,
            "id": record.id if isinstance(record.id, int) else None,
            "node_id": _text(record.node_id),
            "author": {key: _part(record.user, key) for key in ("login", "type")},
        },
        created_at=_text(record.created_at),
        updated_at=_text(record.updated_at),
    )


def author_of(issue: Issue) -> Account | None:
    return account_from((issue.native_ref or {}).get("author"))


def account_from(value: object) -> Account | None:
    login, kind = _part(value, "login"), _part(value, "type")
    return Account(login, kind) if login and kind else None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def _part(value: object, key: str) -> str | None:
    return _text(value.get(key)) if isinstance(value, dict) else None
