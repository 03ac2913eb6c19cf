"""Which of GitHub's issues are orders: those whose text someone with write access stands behind.

They do so by writing it, or by labelling it after an outsider's last edit.
"""

from collections.abc import Collection

from msgspec import Struct, field
from msgspec.structs import replace

from orchestrata.domain.issues import Issue
from orchestrata.forge import text
from orchestrata.forge.github import GitHub
from orchestrata.forge.records import Account
from orchestrata.trackers.common import fold, vouch
from orchestrata.trackers.github.records import author_of

# REST does not say who edited a body, or when. One query also gives the text with its history, so
# that no edit can come between the two.
HISTORY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      title body lastEditedAt editor { __typename login }
      userContentEdits(first: 100) { totalCount nodes { editedAt editor { __typename login } } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
        nodes {
          ... on LabeledEvent { createdAt actor { __typename login } label { name } }
          ... on RenamedTitleEvent { createdAt actor { __typename login } }
        }
      }
    }
  }
}
"""


class _Actor(Struct):
    login: str
    type: str = field(name="__typename")


class _Label(Struct):
    name: str


class _Event(Struct, rename="camel"):
    """With no label, it is a change of the title."""

    created_at: str
    actor: _Actor | None
    label: _Label | None = None


class _Edit(Struct, rename="camel"):
    edited_at: str
    editor: _Actor | None


class _Edits(Struct, rename="camel"):
    total_count: int
    nodes: list[_Edit]


class _Events(Struct):
    nodes: list[_Event]


class _History(Struct, rename="camel"):
    title: str
    body: str
    last_edited_at: str | None
    editor: _Actor | None
    user_content_edits: _Edits | None
    timeline_items: _Events


class _Repository(Struct):
    issue: _History


class _Data(Struct):
    repository: _Repository


async def may_order(github: GitHub, account: Account | None) -> bool:
    """Only those who were let in can write in a private repository. A bot gives no orders."""
    if await github.is_public():
        return await github.may_write(account)
    return account is not None and account.type == "User"


async def ordered(github: GitHub, issue: Issue, required: Collection[str]) -> Issue | None:
    """The issue as it may be taken, or None.

    Only its author and people with write access can edit it, so only an outsider's has its history
    read.
    """
    if not issue.dispatchable or text.is_marked(issue.description):
        return None
    if await may_order(github, author_of(issue)):
        return issue
    if not issue.labels:
        return None
    owner, _, name = (await github.repo()).full_name.partition("/")
    variables = {"owner": owner, "name": name, "number": int(issue.id)}
    history = (await github.api.query(HISTORY, variables, _Data)).repository.issue
    edited = await _last_edit_by_an_outsider(github, history)
    latest = {fold(e.label.name): e for e in history.timeline_items.nodes if e.label}
    labels = [
        label
        for label in issue.labels
        if (event := latest.get(label))
        and event.created_at > edited
        and await _may_write(github, event.actor)
    ]
    if not vouch(labels, required):
        return None
    return replace(
        issue, title=history.title, description=history.body or None, labels=tuple(labels)
    )


async def _last_edit_by_an_outsider(github: GitHub, history: _History) -> str:
    """Where the list of edits is not whole, the last one counts as an outsider's."""
    listed = history.user_content_edits
    edits = [(each.edited_at, each.editor) for each in (listed.nodes if listed else ())]
    if history.last_edited_at:
        is_whole = listed and 0 < listed.total_count == len(edits)
        edits.append((history.last_edited_at, history.editor if is_whole else None))
    edits += [(e.created_at, e.actor) for e in history.timeline_items.nodes if e.label is None]
    return max([when for when, who in edits if not await _may_write(github, who)], default="")


async def _may_write(github: GitHub, actor: _Actor | None) -> bool:
    return actor is not None and await github.may_write(Account(actor.login, actor.type))
