"""Which names of variables and settings hold a secret."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# Endings, so that PGPASSWORD and authtoken count while TOKENIZER and MAX_TOKENS do not.
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase")
_SECRET_ENDINGS = ("secret", "token", "credential", "credentials", "apikey", "accesskey")

# A last word that makes the name describe a secret, as in TOKEN_FILE.
_ABOUT = frozenset(
    {"command", "count", "dir", "endpoint", "env", "file", "header", "helper", "id", "length"}
    | {"limit", "name", "path", "prefix", "ttl", "type", "uri", "url", "version"}
)

# In code most keys index something, and in the environment most keys unlock something.
_UNLOCKING = frozenset(
    {"access", "account", "api", "auth", "encryption", "license", "master", "private", "signing"}
)
_INDEXING = frozenset({"cache", "config", "foreign", "partition", "primary", "public", "sort"})


def looks_secret(name: str) -> bool:
    """Whether a variable of this name is likely to hold a key, a token or a password."""
    words = _words(name)
    if not words or words[-1] in _ABOUT:
        return False
    if names_password(name) or any(word.endswith(_SECRET_ENDINGS) for word in words):
        return True
    if len(words) < 2:
        return False
    if words[-1] == "key":
        return words[-2] not in _INDEXING if name.isupper() else words[-2] in _UNLOCKING
    return name.isupper() and words[-1] in ("auth", "pat")


def names_password(name: str) -> bool:
    """Whether the name is that of a secret which a person chose, and so may be a plain word."""
    words = _words(name)
    if len(words) > 1 and name.isupper() and words[-1] in ("pass", "pwd"):
        return True
    return bool(words) and words[-1].endswith(_PASSWORD_ENDINGS)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
