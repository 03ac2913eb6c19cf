"""The workflow's log, as `key=value` pairs."""

import json
import logging
import re

from orchestrata.domain.issues import Issue, IssueRef
from orchestrata.domain.text import one_line

_VALUE_CHARS = 600

log = logging.getLogger(__package__)
log.setLevel(logging.INFO)


def tell(event: str, issue: Issue | IssueRef | None = None, **facts: object) -> None:
    """An `error` makes it a warning."""
    about = {"issue_id": issue.id, "issue_identifier": issue.identifier} if issue else {}
    pairs = {"event": event, **about, **facts}.items()
    line = " ".join(f"{key}={_quoted(value)}" for key, value in pairs if value is not None)
    log.log(logging.WARNING if facts.get("error") else logging.INFO, "%s", line)


def _quoted(value: object) -> str:
    text = one_line(str(value), _VALUE_CHARS)
    return text if re.fullmatch(r"[\w.:/-]+", text, re.ASCII) else json.dumps(text)
