"""Puts a provider's failures into words for the user."""

import contextlib

import msgspec

from orchestrata.domain.text import one_line
from orchestrata.models.grant import Route
from orchestrata.models.scrubber import Scrubber
from orchestrata.redaction.redactor import Redactor

_MAX_DETAIL_CHARS = 300


def error_in(body: bytes) -> object:
    """The error object of an error reply, or its text if it has none."""
    with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        match msgspec.json.decode(body):
            # Google sometimes wraps its reply in a list.
            case {"error": error} | [{"error": error}] if error:
                return error
    return body.decode(errors="replace")


def rejects_key(error: object) -> bool:
    """For an error that has no 401 to show: one inside a stream, or Google's, which is a 400."""
    match error:
        case {"type": "authentication_error"} | {"code": "invalid_api_key" | 401}:
            return True
        case {"details": [*details]}:
            return any(
                isinstance(d, dict) and d.get("reason") == "API_KEY_INVALID" for d in details
            )
        case _:
            return False


def describe(route: Route, what_happened: str, error: object = "") -> str:
    message = error.get("message", error) if isinstance(error, dict) else error
    detail = one_line(Redactor().redact(Scrubber(route.key).clean(str(message))), _MAX_DETAIL_CHARS)
    detail = f": {detail.rstrip('.')}" if detail else ""
    return f"The provider {route.provider} {what_happened}{detail}."


def describe_rejected_key(route: Route, error: object) -> str:
    cause = describe(route, "rejected the API key" if route.key else "needs an API key", error)
    return (
        f"{cause} Put a valid key where providers.{route.provider}.api_key points,"
        " then run `orchestrata resume`."
    )
