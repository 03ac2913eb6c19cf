"""What went wrong with a request to GitHub."""

import contextlib
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import one_line

Fault = Literal["request", "status", "response", "pagination", "rate_limited"]

_SAID_CHARS = 400
_CURES = {
    401: "The token is wrong, or has expired.",
    404: "If it exists, the token cannot see it.",
}


class GitHubError(OrchestrataError):
    """`retry_at` is in seconds since 1970."""

    def __init__(
        self,
        fault: Fault,
        cause: str,
        cure: str = "",
        *,
        status: int | None = None,
        retry_at: float | None = None,
    ) -> None:
        super().__init__(cause, cure)
        self.fault = fault
        self.status = status
        self.retry_at = retry_at


class _Problem(msgspec.Struct):
    message: str = ""
    errors: list[dict[str, Any] | str] = []


def refusal(asked: str, status: int, headers: Mapping[str, str], body: bytes) -> GitHubError:
    problem = _Problem()
    with contextlib.suppress(ValueError):
        problem = msgspec.json.decode(body, type=_Problem)
    details = (
        each
        if isinstance(each, str)
        else str(each.get("message") or f"{each.get('field')} is {each.get('code')}")
        for each in problem.errors
    )
    said = one_line("; ".join([problem.message, *details]), _SAID_CHARS).rstrip(".")
    needed = headers.get("X-Accepted-GitHub-Permissions") if status == 403 else None
    cure = f"Give the token this permission: {needed}." if needed else _CURES.get(status, "")
    cause = f"GitHub answered {asked} with {status}{said and ': '}{said}."
    return GitHubError("status", cause, cure, status=status)
