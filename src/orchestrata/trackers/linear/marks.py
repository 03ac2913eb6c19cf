"""Telling our comments and an agent's from a person's, when all are posted with that person's key.

The mark is in the comment's id, which Linear lets us choose: its last six bytes are a digest of
the rest. So no text can forge it, no edit can lose it, and a reply that quotes us is still a reply.
"""

import hashlib
import os
import re
import uuid
from typing import Literal

from orchestrata.domain.text import printable

Writer = Literal["orchestrata", "agent"]

_SIGNATURES = {
    "orchestrata": "*Posted by Orchestrata*",
    "agent": "*Written by an agent, through Orchestrata*",
}
_SIGNED = re.compile(
    r"^[*_]*(Posted by|Written by an agent, through) Orchestrata[*_]*[ \t]*$", re.MULTILINE
)
# Linear makes a mention of a name or of its own URLs, and fetches an image from any host.
# An entity or a backslash could spell either.
_LIVE = re.compile(
    r"(?<![a-z0-9])@(?=[\w\[\\])|(?<!uploads\.)linear(?=\\?\.app)|!(?=\[)|<(?=img)|&(?=#?\w+;)",
    re.IGNORECASE,
)


def our_id(issue_id: str, key: str) -> str:
    """The same for the same key, so Linear itself refuses a second comment."""
    seed = hashlib.sha256(f"{issue_id}\n{key}".encode(errors="replace")).digest()
    return _marked(seed, issue_id, "orchestrata")


def agents_id(issue_id: str) -> str:
    return _marked(os.urandom(16), issue_id, "agent")


def written_by(writer: Writer, comment_id: str, issue_id: str) -> bool:
    try:
        return _marked(uuid.UUID(comment_id).bytes, issue_id, writer) == comment_id
    except ValueError:
        return False


def signed(writer: Writer, text: str) -> str:
    """The last line tells people who wrote it. A word joiner, which is unseen, stops a mention."""
    inert = _LIVE.sub("\\g<0>\N{WORD JOINER}", _SIGNED.sub("", printable(text)))
    return f"{inert.rstrip()}\n\n{_SIGNATURES[writer]}"


def _marked(seed: bytes, issue_id: str, writer: Writer) -> str:
    start = uuid.UUID(bytes=seed[:16], version=4).bytes[:10]
    digest = hashlib.sha256(start + f"{writer}\n{issue_id}".encode()).digest()
    return str(uuid.UUID(bytes=start + digest[:6]))
