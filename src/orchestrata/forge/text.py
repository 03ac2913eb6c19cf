"""Text for GitHub that does nothing there but be read, and the mark by which we know our own."""

import hashlib
import re

from orchestrata.domain.text import head, printable

_MARK = "<!-- orchestrata"
_AGENTS_MARK = f"{_MARK} agent"
_BYLINE = "*Written by a coding agent:*\n\n"
# What follows this in a pull request's body is ours, and no agent can change it.
EVIDENCE = f"{_MARK}: evidence -->"
# GitHub takes 65,536 characters in a body, and 256 in a title.
BODY_CHARS, TITLE_CHARS = 30_000, 200

_REFERENCE = r"(?:#\d|gh-\d|https?:|www\.|\[|[\w.-]{1,100}/[\w.-]{1,100}(?:#|/issues/|/pull/))"
_ANYWHERE = (
    r"(?<![a-z0-9])@(?=[^\s\u200b])",  # a mention
    rf"(?<![a-z])(?=(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\W_]*?{_REFERENCE})[a-z]",
    r"\[(?=(?:skip|no) (?:ci|actions)\]|(?:ci|actions) skip\])|skip-(?=checks:)",
)
_IN_MARKDOWN = (
    r"<(?=[a-z/!?])",  # HTML, and so our mark
    r"&(?=#?\w+;)",  # any of the others, spelt as an entity
    r"!(?=\[)",  # an image, which would be fetched
    r"^[ \t]*/(?=\w)",  # a command to a bot
)


def inert(text: str, *, markdown: bool = True) -> str:
    """It then mentions nobody, closes no issue, loads nothing and does not turn CI off.

    Whatever would do so is split by a space of no width, which people do not see.
    """
    active = "|".join(_ANYWHERE + _IN_MARKDOWN * markdown)
    return re.sub(active, "\\g<0>\u200b", printable(text), flags=re.I | re.M | re.A)


def mark(key: str, *, by_agent: bool = False) -> str:
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:20]
    return f"{_AGENTS_MARK if by_agent else _MARK}: {digest} -->"


def comment(key: str, text: str, *, by_agent: bool = False) -> str:
    """With its mark. An agent's has a byline too, or it could pass for a person's, or ours."""
    byline = _BYLINE * by_agent
    return f"{mark(key, by_agent=by_agent)}\n{byline}{inert(head(text, BODY_CHARS))}"


def unmarked(body: str) -> str:
    return body.partition("\n")[2].removeprefix(_BYLINE) if is_marked(body) else body


def is_agents(body: str | None) -> bool:
    return (body or "").startswith(_AGENTS_MARK)


def is_marked(body: str | None) -> bool:
    """A person's reply that quotes ours has the mark further in."""
    return (body or "").startswith(_MARK)


def with_lead(body: str | None, lead: str) -> str:
    """A pull request's body, with other text before our evidence."""
    _, divider, evidence = (body or "").partition(EVIDENCE)
    lead = lead.partition(EVIDENCE)[0]
    return f"{inert(head(lead, BODY_CHARS)).rstrip()}\n\n{divider}{evidence}".strip()


def with_evidence(body: str | None, evidence: str) -> str:
    return f"{(body or '').partition(EVIDENCE)[0].rstrip()}\n\n{EVIDENCE}\n{evidence}".strip()
