"""Finds secrets in code. A false alarm costs a person's time, so it is stricter than redaction."""

import re
from collections.abc import Iterator

from orchestrata.redaction.patterns import Span, find_by_context, find_tokens
from orchestrata.redaction.values import is_mixed, is_unguessable

_SAMPLE = re.compile(rb"(?i)example|sample|placeholder|dummy|fake|your|xxxxx|00000000|redacted")
_MADE_UP = re.compile(
    rb"(?i)test|mock|secret|token|passw|p@ss|change|invalid|wrong|foobar|abcde|12345|deadbeef"
)
_VERSION = re.compile(rb"[\^~<>=v]*\d+\.\d+|sha\d+[-:]|\w+:[\w@*^~]")
_SHORTEST_PASSWORD = 10


def find_in_code(text: bytes, *, is_sample: bool) -> Iterator[Span]:
    """In a sample, such as a test or a document, only a random-looking value counts."""
    for start, end in find_tokens(text):
        if text.startswith(b"-----", start) or not _SAMPLE.search(text, start, end):
            yield start, end
    for start, end in find_by_context(text):
        value = text[start:end]
        if not (_SAMPLE.search(value) or _VERSION.match(value)) and (
            could_be_real(value) or (not is_sample and _is_password(text, start, value))
        ):
            yield start, end


def could_be_real(value: bytes) -> bool:
    return is_unguessable(value) and not (_SAMPLE.search(value) or _MADE_UP.search(value))


def _is_password(text: bytes, start: int, value: bytes) -> bool:
    before = text[max(0, start - 40) : start].rpartition(b"\n")[2].lower()
    is_named = any(word in before for word in (b"pass", b"pwd", b"secret", b"://"))
    return is_named and len(value) >= _SHORTEST_PASSWORD and is_mixed(value)
