"""The name of an issue's folder."""

import hashlib
import re

IGNORE_FILE = ".gitignore"
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]")
_RESERVED = ("", ".", "..", ".git", IGNORE_FILE)
# Disks allow 255 bytes, and the tools that a hook runs make longer names from this one.
_LONGEST = 128
_HASH_CHARS = 16


def key_for(identifier: str) -> str:
    """An identifier that is a safe name is its own key."""
    is_safe = not _UNSAFE.search(identifier) and identifier.lower() not in _RESERVED
    return identifier if is_safe and len(identifier) <= _LONGEST else _hashed(identifier)


def second_key_for(identifier: str, workflow: str) -> str:
    """For when another issue, of this workflow or of another, has the first."""
    return _hashed(identifier, f"\0{workflow}")


def _hashed(identifier: str, salt: str = "") -> str:
    digest = hashlib.sha256((identifier + salt).encode(errors="surrogatepass")).hexdigest()
    return f"{_UNSAFE.sub('_', identifier)[: _LONGEST - _HASH_CHARS - 2]}--{digest[:_HASH_CHARS]}"
