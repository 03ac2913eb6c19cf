"""Reading a harness's credential file, whose shape is the vendor's own."""

import json
import re
from collections.abc import Iterator

_TOKEN_NAME = re.compile(r"(?i).*token|access|refresh|key")
_SHORTEST_TOKEN = 16


def parsed(text: str) -> dict[str, object]:
    """The file's JSON object. Empty if the file is damaged, or half written."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def tokens_in(document: object) -> set[str]:
    return {value for _, value in _tokens(document, "")}


def refresh_tokens_in(document: object) -> set[str]:
    return {value for name, value in _tokens(document, "") if "refresh" in name.lower()}


def without_api_keys(document: dict[str, object]) -> dict[str, object]:
    """Codex's login also stores a key. OpenCode and Kilo keep keys as entries of another type."""
    return {
        name: value
        for name, value in document.items()
        if name != "OPENAI_API_KEY" and (not isinstance(value, dict) or refresh_tokens_in(value))
    }


def _tokens(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _tokens(inner, key)
    elif isinstance(value, str) and len(value) >= _SHORTEST_TOKEN and _TOKEN_NAME.fullmatch(name):
        yield name, value
