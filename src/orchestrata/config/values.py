"""Readers for single values, which every section of the settings shares.

A reader takes a node, and returns its value or raises an error that names its file and line.
"""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

from orchestrata.config.hosts import parse_host
from orchestrata.config.node import Node, harmless
from orchestrata.config.units import parse_count, parse_duration, parse_size, parse_usd
from orchestrata.config.variables import variable_of
from orchestrata.domain.shell_words import words_of

Readers = Mapping[str, Callable[[Node], Any]]
T = TypeVar("T")

LIMIT_PARSERS: dict[str, Callable[[str], float]] = {
    "attempts": parse_count,
    "timeout": parse_duration,
    "tokens": parse_count,
    "usd": parse_usd,
    "usd_per_day": parse_usd,
    "tokens_per_day": parse_count,
    "tokens_per_run": parse_count,
    "usd_per_run": parse_usd,
    "memory": parse_size,
    "disk": parse_size,
    "processes": parse_count,
    "wait": parse_duration,
    "depth": parse_count,
    "children": parse_count,
    "rounds": parse_count,
    "concurrency": parse_count,
}
URL_CURE = "Write one such as https://example.com/v1, with no variable, password or query."

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# No key is this short, and `harmless` would cut a slip such as `5 minutes` at its space.
_REPEATED_CHARS = 12
_PASTED = ("$ ", "\N{LEFT DOUBLE QUOTATION MARK}", "\N{LEFT SINGLE QUOTATION MARK}")
_HOME = re.compile(r"^(\$HOME|\$\{HOME\})(?=/|$)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")


def read_fields(node: Node, readers: Readers) -> dict[str, Any]:
    """The keys that a mapping gives, each read by its own reader."""
    return {name: readers[name](entry) for name, entry in node.fields(readers).items()}


def parsed(node: Node, parse: Callable[[str], T]) -> T:
    """`parse` raises a `ValueError` that says what to write instead."""
    text = node.text()
    try:
        return parse(text)
    except ValueError as wanted:
        shown = text if len(text) <= _REPEATED_CHARS else harmless(text)
        raise node.error(f"cannot be `{shown}`", f"Give {wanted}.") from None


def duration(node: Node) -> float:
    return parsed(node, parse_duration)


def count(node: Node) -> int:
    return parsed(node, parse_count)


def size(node: Node) -> int:
    return parsed(node, parse_size)


def switch(node: Node) -> bool:
    if (text := node.filled().lower()) not in _SWITCHES:
        raise node.error(f"cannot be `{harmless(text)}`", "Write true or false.")
    return _SWITCHES[text]


def limit(name: str, node: Node) -> float:
    return parsed(node, LIMIT_PARSERS[name])


def agent_limits(node: Node) -> dict[str, float]:
    known = [name for name in LIMIT_PARSERS if not name.endswith(("_per_day", "concurrency"))]
    return {name: limit(name, entry) for name, entry in node.fields(known).items()}


def shell_commands(node: Node) -> tuple[str, ...]:
    if isinstance(node.value, str) and "\n" in node.filled():
        raise node.error(
            "is one script of several lines, of which only the last would count",
            "Write a list, with `- ` before each command.",
        )
    for item in node.items():
        if item.null or item.filled().startswith("-"):
            raise item.error(
                "has an item that is not a command",
                "Write each whole command as one item, such as `[pytest -q]`.",
            )
        if item.filled().startswith(_PASTED):
            raise item.error(
                "has a command that starts with a prompt or a curly quote",
                "Remove the `$`, and write quotes as plain ones.",
            )
    return tuple(item.filled() for item in node.items())


def command(node: Node) -> tuple[str, ...]:
    """A list of arguments, or one string that is split as a shell would split it."""
    words = [item.text() for item in node.value] if isinstance(node.value, list) else _split(node)
    if not words or not words[0].strip():
        raise node.error("names no program", "Write it such as [sh, agent.sh].")
    return tuple(_HOME.sub("~", word) for word in words)


def _split(node: Node) -> list[str]:
    unquoted = _QUOTED.sub("", node.filled())
    if re.search(r"[|&;<>`\n]|\$(?!HOME/|\{HOME\}/)", unquoted):
        raise node.error("needs a shell, but runs without one", "Write it as [sh, -c, 'COMMAND'].")
    try:
        return words_of(node.text())
    except ValueError:
        raise node.error("has a quote that is never closed", "Close it.") from None


def readable_path(node: Node) -> str:
    """An absolute or `~` path. A relative one starts from the folder of the file that names it."""
    path = _HOME.sub("~", node.filled())
    if "$" in path:
        raise node.error("has a path with a variable", "Write it out, starting from `/` or `~`.")
    if path.startswith("~"):
        return path.rstrip("/")
    return os.path.abspath(node.file.parent / path)


def variable(node: Node) -> str:
    if name := variable_of(node.filled()) or variable_of(f"${node.filled()}"):
        return name
    raise node.error(
        f"has `{harmless(node.filled())}`, which is not the name of a variable",
        "List only names, such as [RUST_LOG, TZ]; the values come from your environment.",
    )


def host(node: Node) -> str:
    try:
        return str(parse_host(node.filled()))
    except ValueError as problem:
        # It starts by quoting the value, of which only a part is safe to repeat.
        cure = re.sub(r"""^(['"]).*?\1 (?=is |has |would )""", "It ", str(problem))
        raise node.error(f"has `{harmless(node.filled())}`, which cannot be used", cure) from None


def api_key(node: Node) -> str | None:
    """A literal key, `$NAME`, or None for the empty string."""
    text = node.text().strip()
    if name := variable_of(text):
        return f"${name}"
    if text.startswith("$") or not re.fullmatch(r"[!-~]*", text):
        raise node.error(
            "is neither a key nor one variable",
            "Write `$NAME` or the key itself, or use `api_key_command`.",
        )
    return text or None


def webhook(node: Node) -> str:
    """A URL, or `$NAME`."""
    text = node.filled()
    if name := variable_of(text):
        return f"${name}"
    if clean_url(text.partition("?")[0]):
        return text
    raise node.error(
        "is neither an http or https URL nor one variable", "Write the URL or `$NAME`."
    )


def base_url(node: Node) -> str:
    if url := clean_url(node.text()):
        return url
    raise node.error("is not a plain http or https URL", URL_CURE)


def clean_url(text: str) -> str | None:
    """The URL without trailing slashes, or None if a route cannot be added to its end."""
    url = text.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    plain = url.isprintable() and "@" not in parts.netloc and not re.search(r"[ $?#]", url)
    return url if reachable and plain else None
