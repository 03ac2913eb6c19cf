"""Finds what names a person: e-mail addresses and home folders. Spans hold whole characters."""

import re
from collections.abc import Iterator

from orchestrata.redaction.patterns import Span, compiled

# With the accented Latin, Greek and Cyrillic letters, as UTF-8.
_LETTER = rb"(?:[A-Za-z0-9]|[\xc3-\xd3][\x80-\xbf])"
# In escaped text, the letter of `\n` is not the start of what follows.
_ESCAPE = rb"\\[nrt]"
_EMAIL = rb"(?:%b)?(%b(?:%b|[_.%%+-])*)@(?:(?:%b|-)+\.)+[A-Za-z]{2,}" % (_ESCAPE, *[_LETTER] * 3)
_FILE_ENDINGS = (b".png", b".jpg", b".jpeg", b".gif", b".webp", b".svg", b".service")

_NAME = rb"(?:%b|_)+(?:[.-](?:%b|_)+)*" % (_LETTER, _LETTER)
# After a word or a dot, as in `src/home/page` or a URL, it is some other folder of that name.
_ROOT = rb"(?:^|[^\w.@~})\]]|%b|\[[0-9;]*m|\s-[A-Za-z]|/mnt/[a-z]|/var)" % _ESCAPE
_HOME = rb"%b/((?:home|Users)/%b)" % (_ROOT, _NAME)
_WINDOWS_HOME = rb"[A-Za-z]:\\+(Users\\+%b)" % _NAME


def find_emails(text: bytes) -> Iterator[Span]:
    if b"@" not in text:
        return
    for match in compiled(_EMAIL).finditer(text):
        start, end = match.span(1)[0], match.end()
        is_decorator = len(match[1]) == 1 and text[start - 1 : start] == b"\\"
        if not (is_decorator or match[1] == b"git" or text.endswith(_FILE_ENDINGS, start, end)):
            yield start, end


def find_homes(text: bytes, own: str) -> Iterator[Span]:
    """Without their first slash. `own` is the user's, which may be anywhere."""
    for keyword, pattern in ((b"/home/", _HOME), (b"/Users/", _HOME), (b"\\Users", _WINDOWS_HOME)):
        if keyword in text:
            yield from (match.span(1) for match in compiled(pattern).finditer(text))
    path = own.strip("/").encode(errors="replace")
    # A home such as /root names nobody. Claude Code names folders after paths, with dashes.
    for form in (path, path.replace(b"/", b"-")) if b"/" in path else ():
        if form in text:
            yield from (match.span() for match in re.finditer(re.escape(form) + rb"(?!\w)", text))
