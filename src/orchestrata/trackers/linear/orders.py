"""Which issues are orders. Integrations put outsiders' words into a workspace."""

from collections.abc import Collection

from msgspec.structs import replace

from orchestrata.domain.issues import Issue
from orchestrata.trackers import common
from orchestrata.trackers.common import as_list, dig
from orchestrata.trackers.linear import queries
from orchestrata.trackers.linear.client import Client


async def ordered(client: Client, issue: Issue, required: Collection[str]) -> Issue | None:
    """The issue as it may be taken, or None.

    An outsider's text counts once a member has labelled it. A move is not enough, since our own
    moves look like a member's.
    """
    origin = dig(await client.ask(queries.ORIGIN, id=issue.id), "issue")
    if _is_from_within(origin):
        return issue
    # The text is read before its history, so that no edit can come unseen between the two.
    history = [
        each async for each in client.pages(queries.HISTORY, "issue", "history", id=issue.id)
    ]
    # An entry goes on gathering its actor's changes for a while.
    edited = max((each["updatedAt"] for each in history if _is_outside_edit(each)), default="")
    given = common.labels(
        label["name"]
        for each in history
        if _is_person(each["actor"]) and not each["botActor"] and each["createdAt"] > edited
        for label in as_list(each["addedLabels"])
    )
    labels = tuple(label for label in issue.labels if label in given)
    if not common.vouch(labels, required):
        return None
    return replace(issue, title=origin["title"], description=origin["description"], labels=labels)


def _is_from_within(origin: object) -> bool:
    for_another = dig(origin, "externalUserCreator") or dig(origin, "asksExternalUserRequester")
    by_mail = dig(origin, "integrationSourceType") == "email"
    return _is_person(dig(origin, "creator")) and not (for_another or by_mail)


def _is_outside_edit(entry: object) -> bool:
    is_edit = dig(entry, "updatedDescription") or dig(entry, "toTitle")
    return bool(is_edit and (dig(entry, "botActor") or not _is_person(dig(entry, "actor"))))


def _is_person(user: object) -> bool:
    return dig(user, "app") is False
