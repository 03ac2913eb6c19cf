"""Path patterns, anchored at the repository's root. One that names a folder covers its contents."""

import functools
import itertools
import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from orchestrata.domain.errors import UsageError

MAX_PATTERN_CHARS = 1_024
_MATCHER_BYTES = 256 * 2**20
_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Matcher:
    """A pattern also matches itself, as `app/[id].tsx` must."""

    def __init__(self, patterns: Iterable[str], ignore_case: bool) -> None:
        self._fold = str.lower if ignore_case else str
        self._plain: dict[str, list[int]] = {}
        self._wild: dict[int, str] = {}
        for position, each in enumerate(map(self._fold, patterns)):
            self._plain.setdefault(each, []).append(position)
            if re.search(r"[*?\[{]", each):
                self._wild[position] = f"(?s){_translated(each)}(?:/.*)?"
        self._positions = list(self._wild)

    def matches(self, path: str) -> set[int]:
        """The positions of the patterns that match."""
        path = self._fold(path)
        places = itertools.accumulate(path.split("/"), "{}/{}".format)
        found = {position for each in places for position in self._plain.get(each, ())}
        wild = self._wild and self._set.Match(path.encode(errors="surrogatepass"))
        return found | {self._positions[index] for index in wild or ()}

    def fullmatch(self, path: str) -> bool:
        return bool(self.matches(path))

    @functools.cached_property
    def _set(self) -> Any:
        """Agents write patterns too, and a few stars could keep `re` backtracking for years."""
        import re2

        options = re2.Options()
        options.max_mem = _MATCHER_BYTES
        compiled = re2.Set.FullMatchSet(options)
        for each in self._wild.values():
            compiled.Add(each.encode(errors="surrogatepass"))
        compiled.Compile()
        return compiled


def matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> Matcher:
    return Matcher(patterns, ignore_case)


def anywhere(names: str) -> re.Pattern[str]:
    """Our own patterns, between spaces, in any folder and any case: a checkout may ignore case."""
    return re.compile(f"(?si)(?:.*/)?(?:{'|'.join(map(_translated, names.split()))})(?:/.*)?")


def normalised(pattern: str, checkout: str) -> str:
    """A pattern as a user typed it, made relative to the root."""
    if len(pattern) > MAX_PATTERN_CHARS:
        raise UsageError(
            f"An --allow pattern is longer than {MAX_PATTERN_CHARS:,} characters.",
            "Give each path its own --allow, or name their folder.",
        )
    if "\0" in pattern:
        raise UsageError("An --allow pattern holds a NUL character.", "Remove it.")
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
