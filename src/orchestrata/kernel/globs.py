"""Path patterns, anchored at the repository's root. One that names a folder covers its contents."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from orchestrata.domain.errors import UsageError

_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> re.Pattern[str]:
    """Use it with `fullmatch`. A pattern also matches itself, as `app/[id].tsx` must."""
    options = [form for each in patterns for form in (_translated(each), re.escape(each))]
    flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
    return re.compile(f"(?:{'|'.join(options)})(?:/.*)?", flags)


def anywhere(names: str) -> re.Pattern[str]:
    """Space-separated patterns, in any folder and any case: a checkout may ignore case too."""
    either = matcher(names.split(), ignore_case=True)
    return re.compile(f"(?:.*/)?{either.pattern}", either.flags)


def normalised(pattern: str, checkout: str) -> str:
    """A pattern as a user typed it, made relative to the root."""
    # A shell's `$PWD` may reach the checkout through a symlink.
    above = (PurePosixPath(pattern), *PurePosixPath(pattern).parents) if pattern[:1] == "/" else ()
    root = next((each for each in above if posixpath.realpath(each) == checkout), checkout)
    path = posixpath.normpath(f"{pattern}/".removeprefix(f"{root}/") or ".")
    if not pattern.strip() or path.startswith(("/", "../", "!")) or path == "..":
        raise UsageError(
            f"--allow {pattern!r} names nothing in the repository.",
            "Give a path or pattern from its root, such as 'src/**'.",
        )
    return "**" if path == "." else path


def _translated(pattern: str) -> str:
    return "".join(map(_translated_token, _TOKEN.findall(pattern)))


def _translated_token(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if len(token) == 1:
        return re.escape(token)
    if token.startswith("{"):
        return f"(?:{'|'.join(map(_translated, token[1:-1].split(',')))})"
    if any(low > high for low, high in re.findall(r"(?=([^\[!])-([^\]]))", token)):
        return re.escape(token)
    return token.replace("[!", "[^/")
