"""Finds secrets by their shape.

Everything that scans the whole text runs on RE2, in linear time, and only once one of its keywords
has been seen. Spans begin and end at ASCII bytes, so cutting them out leaves valid UTF-8.
"""

import base64
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from orchestrata.redaction.names import looks_secret, names_password
from orchestrata.redaction.values import is_key_material, is_mixed, is_random, is_reference

Span = tuple[int, int]


class _Rule(NamedTuple):
    """The secret is the pattern's one group. A rule with no keywords is tried on any long text."""

    keywords: tuple[bytes, ...]
    pattern: bytes
    confirm: Callable[[bytes], bool] = bool


class _Rules:
    def __init__(self, *rules: _Rule) -> None:
        self._rules = [(rule, {each.decode() for each in rule.keywords}) for rule in rules]
        self._keywords = [each for _, keywords in self._rules for each in keywords]
        self._all_have_keywords = all(rule.keywords for rule in rules)

    def matches(self, text: bytes) -> Iterator[Span]:
        lowered, is_long = _lowered(text), len(text) >= _PEM_LINE_BYTES
        seen = [each for each in self._keywords if each in lowered]
        for rule, keywords in self._rules if seen or not self._all_have_keywords else ():
            if not keywords.isdisjoint(seen) if keywords else is_long:
                for match in compiled(rule.pattern).finditer(text):
                    if rule.confirm(match[1]):
                        yield match.span(1)


def _lowered(text: bytes) -> str:
    """`in` is several times quicker on a short `str` than on `bytes`."""
    return text.lower().decode("latin-1")


def _vendor(keywords: bytes, token: bytes, confirm: Callable[[bytes], bool] = bool) -> _Rule:
    # In escaped text, a token can follow the letter or digit of `\n`, `%3D` or a colour code.
    start = rb"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m)"
    return _Rule(tuple(keywords.split()), start + b"(" + token + b")", confirm)


def _is_bearer(value: bytes) -> bool:
    return is_random(value) or (len(value) >= 20 and is_mixed(value))


def _is_header_value(value: bytes) -> bool:
    return is_mixed(value) or is_random(value) or (len(value) >= 16 and b"_" not in value)


def _is_basic(value: bytes) -> bool:
    try:
        login = base64.b64decode(value).decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _is_encoded_key(value: bytes) -> bool:
    return b"PRIVATE KEY" in base64.b64decode(value[:64])


def _is_literal(value: bytes) -> bool:
    return not is_reference(value) and (is_mixed(value) or is_random(value))


_CREDENTIAL = rb"([\w.~+/-]{6,}=*)"
_PEM_BEGIN = rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_PEM_TEXT = rb"""(?:-?[\w\s+/=\\:,."'#>])*"""
_LINE_BREAK = rb"(?:\s|\\[nr])+"
_PEM_LINE_BYTES = 64

_TOKENS = _Rules(
    _vendor(b"sk-", rb"sk-(?:ant-[a-z]+[0-9]{2}|proj|svcacct|admin|or-v1)-[\w-]{16,}"),
    _vendor(b"sk-", rb"sk-[\w-]{20,}", is_random),
    _vendor(b"orc_", rb"orc_[0-9a-f]{48}"),
    _vendor(b"ghp_ gho_ ghu_ ghs_ ghr_", rb"gh[pousr]_[A-Za-z0-9]{30,}"),
    _vendor(b"github_pat_", rb"github_pat_\w{40,}"),
    _vendor(b"glpat- gldt- glrt- glptt-", rb"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.[\w-]+)*"),
    _vendor(b"xox xapp-", rb"(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}"),
    _vendor(b"hooks.slack.com", rb"hooks\.slack\.com/(?:services|workflows)/[A-Za-z0-9/]{30,}"),
    _vendor(b"akia asia", rb"A[KS]IA[A-Z0-9]{16}\b"),
    _vendor(b"aiza ya29. gocspx-", rb"AIza[\w-]{35,}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{24,}"),
    _vendor(b"k_live_ k_test_ whsec_", rb"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,}"),
    _vendor(b"npm_", rb"npm_[A-Za-z0-9]{36,}"),
    _vendor(b"pypi-age", rb"pypi-AgE[\w-]{50,}"),
    _vendor(b"lin_api_ lin_oauth_", rb"lin_(?:api|oauth)_[A-Za-z0-9]{32,}"),
    _vendor(b"hf_", rb"hf_[A-Za-z0-9]{34,}"),
    _vendor(b"gsk_ xai-", rb"(?:gsk_|xai-)[A-Za-z0-9]{48,}"),
    _vendor(b"age-secret-key-", rb"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    _vendor(b"eyj", rb"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"),
    _Rule(
        (b"private key",),
        b"(%b%b[A-Za-z0-9+/]{60}%b-----END [A-Z0-9 ]*-----)" % (_PEM_BEGIN, _PEM_TEXT, _PEM_TEXT),
    ),
    # A key whose end was cut off.
    _Rule((b"private key",), b"(%b(?:%b[A-Za-z0-9+/=]{20,})+)" % (_PEM_BEGIN, _LINE_BREAK)),
    # In base64 once more, as Kubernetes has it.
    _Rule((b"ls0tls1crudjti",), rb"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{100,}=*)", _is_encoded_key),
)
_BY_CONTEXT = _Rules(
    _Rule((b"bearer",), rb"(?i)bearer(?:[ \t]+|%20)" + _CREDENTIAL, _is_bearer),
    _Rule((b"basic",), rb"(?i)basic[ \t]+([a-z0-9+/]{6,}=*)", _is_basic),
    _Rule(
        (b"authorization",),
        rb"""(?i)authorization[\\"'\] ]*[:=,][\\"' \t]*(?:bearer|basic|token)[ \t]+"""
        + _CREDENTIAL,
        _is_header_value,
    ),
    _Rule(
        (b"://",),
        rb"""://[^\s:/?#@"'<>\[]*:([^\s/?#"'<>]+)@[\w\[]""",
        lambda password: not is_reference(password),
    ),
    # As Docker, npm, netrc and Maven keep them, and as a flag gives one.
    _Rule(
        (b'auth"', b"_auth"), rb"""(?:"auth": ?"|_auth ?= ?"?)([A-Za-z0-9+/]{6,}=*)""", _is_basic
    ),
    _Rule((b"password",), rb"\blogin\s+\S+\s+password\s+([!-~]{6,})", _is_literal),
    _Rule((b"<password>",), rb"<password>([^\s<]{6,})</", _is_literal),
    _Rule(
        (b"--password", b"-token", b"-secret", b"--api-key"),
        rb"""--(?:password|(?:[a-z]+-)?(?:token|secret)|api-key)[ \t]+["']?([^\s"'`\\]{6,})""",
        _is_literal,
    ),
)
_KEY_LINES = _Rules(
    # A key whose start was cut off.
    _Rule((b"private key",), rb"([A-Za-z0-9+/=]{4,})\r?\n-----END [A-Z0-9 ]*PRIVATE KEY"),
    # A line of a key on its own, as PEM or OpenSSH wraps it: bare, numbered, in a diff or grepped.
    _Rule(
        (),
        rb"(?m)^(?:[ \t]*[0-9]+\t|[\w./-]+:(?:[0-9]+:)?|[+-])?[ \t]*"
        rb"([A-Za-z0-9+/=]{64}|[A-Za-z0-9+/=]{70})\r?$",
        is_key_material,
    ),
)

_NAME_KEYWORDS = ("key", "token", "secret", "pass", "pwd", "credential", "auth", "_pat")
_NAME = rb"""(?i)([\w-]*(?:%b)[\w-]*)(\\?["']?[ \t]*(?::=|=>|[:=])[ \t]*)""" % (
    "|".join(_NAME_KEYWORDS).encode()
)
_VALUE = rb"""\\?["']([^\s"'\\]{6,})(?:\\?["']|$)|([^\s"'`\\,;&(){}\[\]<>]{6,})([(\[])?"""


def find_secrets(text: bytes) -> Iterator[Span]:
    """The spans of all that looks like a secret, in no order and perhaps overlapping."""
    return itertools.chain(find_tokens(text), find_by_context(text), find_key_lines(text))


def find_tokens(text: bytes) -> Iterator[Span]:
    """Secrets whose own shape tells what they are."""
    return _TOKENS.matches(text)


def find_by_context(text: bytes) -> Iterator[Span]:
    """Values that only the text around them shows to be secret."""
    yield from _BY_CONTEXT.matches(text)
    lowered = _lowered(text)
    if ("=" in lowered or ":" in lowered) and any(map(lowered.__contains__, _NAME_KEYWORDS)):
        yield from _assigned_secrets(text)


def find_key_lines(text: bytes) -> Iterator[Span]:
    """Base64 that may be of a private key, but as well of a certificate or a picture."""
    return _KEY_LINES.matches(text)


def _assigned_secrets(text: bytes) -> Iterator[Span]:
    judged_to, is_secret = 0, functools.cache(looks_secret)
    for assignment in compiled(_NAME).finditer(text):
        name = assignment[1].decode()
        # Judging a name inside an earlier value would scan that value once for each such name.
        if assignment.end() < judged_to or not is_secret(name):
            continue
        value = compiled(_VALUE).match(text, assignment.end())
        if value is None:
            continue
        judged_to = value.end()
        quoted, bare, opens_call = value.groups()
        literal = quoted is not None or (name.isupper() and assignment[2] == b"=")
        if not opens_call and _is_secret_value(name, quoted or bare, literal):
            yield value.span(1 if quoted else 2)


def _is_secret_value(name: str, value: bytes, literal: bool) -> bool:
    """A value that is not surely a literal may be a name in code, so it must look random."""
    if is_reference(value):
        return False
    if literal and names_password(name):
        return b"pass" not in value.lower() or is_mixed(value)
    return is_random(value) or (literal and len(value) >= 8 and is_mixed(value))


@functools.cache
def compiled(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return re2.compile(pattern, options)
