"""GitHub's issue, as the scheduler's."""

import re

from msgspec import Struct

from orchestrata.domain.issues import Issue, TrackerError
from orchestrata.forge.records import Account
from orchestrata.trackers import common
from orchestrata.trackers.common import as_list, text_at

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
    number, title, state = record.number, text_at(record.title), text_at(record.state)
    if not (type(number) is int and title and state):
        cause = f"GitHub's record of issue {number} lacks its number, title or state."
        raise TrackerError("tracker_response", cause)
    labels = as_list(record.labels)
    names = (each if isinstance(each, str) else text_at(each, "name") for each in labels)
    return Issue(
        id=str(number),
        identifier=f"GH-{number}",
        title=title,
        state=state,
        dispatchable=record.pull_request is None,
        description=text_at(record.body),
        labels=common.labels(filter(None, names)),
        url=text_at(record.html_url),
        assignee_id=text_at(record.assignee, "login"),
        native_ref={
            "repo": repository,
            "number": number,
            "id": record.id if isinstance(record.id, int) else None,
            "node_id": text_at(record.node_id),
            "author": {key: text_at(record.user, key) for key in ("login", "type")},
        },
        created_at=text_at(record.created_at),
        updated_at=text_at(record.updated_at),
    )


def author_of(issue: Issue) -> Account | None:
    return account_from((issue.native_ref or {}).get("author"))


def account_from(value: object) -> Account | None:
    login, kind = text_at(value, "login"), text_at(value, "type")
    return Account(login, kind) if login and kind else None
