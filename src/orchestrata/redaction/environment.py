"""The secrets in a user's environment, whether or not Orchestrata has a use for them."""

import functools
import re
from urllib.parse import unquote

from orchestrata.redaction.names import looks_secret
from orchestrata.redaction.values import is_distinctive

_URL_PASSWORD = re.compile(r"://[^\s:/?#@]*:([^\s/?#]+)@")
# A place or a document. What a document holds is found by its shape.
_NO_SECRET = re.compile(r"(~|\.\.?|/[a-z]+|/Users)/|\w+://|\{|.*(\n|\.(json|pem|key|txt|p12)$)")
_LONGEST = 4096


@functools.lru_cache(1024)
def secrets_in(name: str, value: str) -> tuple[str, ...]:
    """A plain word is left out: with `PGPASSWORD=postgres`, no log could name the database."""
    if len(value) > _LONGEST:
        return ()
    found = [unquote(password) for password in _URL_PASSWORD.findall(value)]
    if looks_secret(name) and not _NO_SECRET.match(value := value.strip()):
        found.append(value)
    return tuple(each for each in found if is_distinctive(each.encode(errors="replace")))
