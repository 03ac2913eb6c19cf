"""The file of comments beside an issue. Ours are quoted, and all other text is a person's."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import quote

from orchestrata.domain.issues import Reply
from orchestrata.domain.text import printable

SUFFIX = ".comments.md"

_HINT = "<!-- To reply, write below and save. A line of --- starts another reply. -->"
# A file has one time only, so each of our marks keeps that of the replies which it found.
_OURS = re.compile(
    r"^<!-- orchestrata (?P<key>\S+)(?: (?P<time>\S+) (?P<found>\S+))? -->[ \t]*\n+(?:>.*\n)*",
    re.MULTILINE,
)
_UNMARKED = re.compile(r"^> \*\*Orchestrata\*\*, .*\n(?:>.*\n)*", re.MULTILINE)
_BREAK = re.compile(r"^---+[ \t]*$", re.MULTILINE)


def replies_in(text: str, issue_id: str, author: str, saved_at: str) -> list[Reply]:
    """A reply is known by its words and what it follows, so one that is edited is a new one."""
    text = _plain(text)
    times = {
        name: ours["time"]
        for ours in _OURS.finditer(text)
        for name in (ours["found"] or "").split(",")
    }
    replies, repeats = [], Counter[str]()
    for key, words in _theirs(text):
        repeats[said := f"{issue_id}\n{key}\n{words}"] += 1
        name = hashlib.sha256(f"{repeats[said]}\n{said}".encode(errors="replace")).hexdigest()[:12]
        replies.append(Reply(name, issue_id, author, words, times.get(name, saved_at)))
    return replies


def addition(text: str, issue_id: str, saved_at: str, key: str, comment: str, now: str) -> str:
    """What to append to `text`, which is nothing if it has our comment with that key."""
    key = quote(key, safe=":/").replace("--", "-%2D")
    if any(ours["key"] == key for ours in _OURS.finditer(_plain(text))):
        return ""
    replies = replies_in(text, issue_id, "", saved_at)
    found = ",".join(reply.id for reply in replies if reply.created_at == saved_at)
    heading = f"**Orchestrata**, {now[:16].replace('T', ' ')} UTC"
    lines = [
        *([""] * (1 if text.endswith("\n") else 2) if text else []),
        f"<!-- orchestrata {key}{f' {saved_at} {found}' if found else ''} -->",
        *(f"> {line}".rstrip() for line in [heading, "", *printable(comment).splitlines()]),
        *("", _HINT, ""),
    ]
    return ("\r\n" if "\r\n" in text else "\n").join(lines)


def _theirs(text: str) -> Iterator[tuple[str, str]]:
    """Each reply, with the key of the comment above it."""
    parts = _OURS.split(text)
    step = _OURS.groups + 1
    for key, between in zip(["", *parts[1::step]], parts[::step], strict=True):
        for words in _BREAK.split(_UNMARKED.sub("", between).replace(_HINT, "")):
            if words.strip():
                yield key, words.strip()


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n") + "\n"
