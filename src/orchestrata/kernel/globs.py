"""Path patterns, anchored at the repository's root. One that names a folder covers its contents."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from orchestrata.domain.errors import UsageError

MAX_PATTERN_CHARS = 1_024
_MATCHER_BYTES = 256 * 2**20
_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Matcher:
    """Agents write patterns too, and a few stars could keep `re` backtracking for years."""

    def __init__(self, expressions: Iterable[str]) -> None:
        import re2

        options = re2.Options()
        options.max_mem = _MATCHER_BYTES
        self._set = re2.Set.FullMatchSet(options)
        for each in expressions:
            self._set.Add(each.encode(errors="surrogatepass"))
        self._set.Compile()

    def matches(self, path: str) -> list[int]:
        """The positions of the patterns that match."""
        return self._set.Match(path.encode(errors="surrogatepass")) or []

    def fullmatch(self, path: str) -> bool:
        return bool(self.matches(path))


def matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> Matcher:
    """A pattern also matches itself, as `app/[id].tsx` must."""
    return Matcher(f"(?s{'i' * ignore_case}){_expression([each])}" for each in patterns)


def anywhere(names: str) -> re.Pattern[str]:
    """Our own patterns, between spaces, in any folder and any case: a checkout may ignore case."""
    return re.compile(f"(?si)(?:.*/)?{_expression(names.split())}")


def normalised(pattern: str, checkout: str) -> str:
    """A pattern as a user typed it, made relative to the root."""
    # A shell's `$PWD` may reach the checkout through a symlink.
    above = (PurePosixPath(pattern), *PurePosixPath(pattern).parents) if pattern[:1] == "/" else ()
    root = next((each for each in above if posixpath.realpath(each) == checkout), checkout)
    if len(pattern) > MAX_PATTERN_CHARS:
        raise UsageError(
            f"An --allow pattern is longer than {MAX_PATTERN_CHARS:,} characters.",
            "Give each path its own --allow, or name their folder.",
        )
    path = posixpath.normpath(f"{pattern}/".removeprefix(f"{root}/") or ".")
    if not pattern.strip() or path.startswith(("/", "../", "!")) or path == "..":
        raise UsageError(
            f"--allow {pattern!r} names nothing in the repository.",
            "Give a path or pattern from its root, such as 'src/**'.",
        )
    return "**" if path == "." else path


def _expression(patterns: Iterable[str]) -> str:
    options = [form for each in patterns for form in (_translated(each), re.escape(each))]
    return f"(?:{'|'.join(options)})(?:/.*)?"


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
