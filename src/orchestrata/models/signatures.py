"""Signed thinking and encrypted reasoning, which only the route that made them can read."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

import msgspec

from orchestrata.models.endpoints import Dialect

# Google refuses a tool call that has no signature, and documents this one for another model's.
UNSIGNED = "skip_thought_signature_validator"

_FIELDS = ("signature", "encrypted_content", "data", "thoughtSignature", "thought_signature")
_IN_REPLY = re.compile(rb'"(?:%b)":\s*("(?:[^"\\]++|\\.)++")' % "|".join(_FIELDS).encode())
_MARKS = (b'ignature":', b'"encrypted_content":', b'"redacted_thinking"', b'"reasoning_details":')
_REMEMBERED = 10_000

Foreign = Callable[[object], bool]


class Signatures:
    def __init__(self) -> None:
        self._makers: dict[int, str] = {}

    def note(self, maker: str, event: bytes) -> None:
        for quoted in _IN_REPLY.findall(event):
            with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                self._makers[hash(msgspec.json.decode(quoted))] = maker
            if len(self._makers) > _REMEMBERED:
                del self._makers[next(iter(self._makers))]

    def readable_by(self, reader: str, dialect: Dialect, body: bytes, *, alone: bool) -> bytes:
        """What nobody is known to have made is kept only for a route that is `alone`."""
        if not any(mark in body for mark in _MARKS):
            return body
        unknown = reader if alone else ""

        def foreign(holder: object) -> bool:
            values = [holder.get(name) for name in _FIELDS] if isinstance(holder, dict) else []
            signed = (value for value in values if value and isinstance(value, str))
            return any(self._makers.get(hash(value), unknown) != reader for value in signed)

        decoded = msgspec.json.decode(body)
        _STRIPPERS[dialect](decoded, foreign)
        return msgspec.json.encode(decoded)


def _strip_messages(body: dict[str, Any], foreign: Foreign) -> None:
    for message in _listed(body, "messages"):
        blocks = _listed(message, "content")
        kept = [b for b in blocks if not (str(b.get("type")).endswith("thinking") and foreign(b))]
        if len(kept) < len(blocks):
            message["content"] = kept or [{"type": "text", "text": "…"}]


def _strip_responses(body: dict[str, Any], foreign: Foreign) -> None:
    items = _listed(body, "input")
    kept, orphaned = [], False
    for item in items:
        if item.get("type") == "reasoning" and (orphaned := foreign(item)):
            continue
        if orphaned:
            # With its id, an item is refused unless the reasoning that led to it comes too.
            item.pop("id", None)
        kept.append(item)
    if len(kept) < len(items):
        body["input"] = kept


def _strip_chat(body: dict[str, Any], foreign: Foreign) -> None:
    for message in _listed(body, "messages"):
        if any(map(foreign, _listed(message, "reasoning_details"))):
            del message["reasoning_details"]
        for call in _listed(message, "tool_calls"):
            match call:
                case {"extra_content": {"google": dict(google)}} if foreign(google):
                    google["thought_signature"] = UNSIGNED


def _strip_gemini(body: dict[str, Any], foreign: Foreign) -> None:
    for content in _listed(body, "contents"):
        for part in filter(foreign, _listed(content, "parts")):
            part.pop("thought_signature", None)
            part["thoughtSignature"] = UNSIGNED


def _listed(holder: dict[str, Any], name: str) -> list[dict[str, Any]]:
    items = holder.get(name)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


_STRIPPERS: dict[Dialect, Callable[[dict[str, Any], Foreign], None]] = {
    "messages": _strip_messages,
    "responses": _strip_responses,
    "chat": _strip_chat,
    "gemini": _strip_gemini,
}
