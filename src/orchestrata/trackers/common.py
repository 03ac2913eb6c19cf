"""What every adapter does in the same way."""

import logging
from collections.abc import Collection, Iterable
from typing import Any

from orchestrata.domain.issues import Blocker, TrackerError, TrackerSettings
from orchestrata.domain.text import one_line, printable

TERMINAL_STATES = ("Closed", "Cancelled", "Canceled", "Duplicate", "Done")
ORDERING_LABEL = "orchestrata"
# `agent:codex` gives an issue to that agent.
AGENT_LABEL = "agent:"

log = logging.getLogger(__name__)


def fold(name: str) -> str:
    """A state or a label, as it is compared."""
    return name.strip().lower()


def labels(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(fold, names))))


def vouch(given: Collection[str], required: Collection[str]) -> bool:
    """Whether these labels make an outsider's issue an order. Not any will do: take `wontfix`."""
    if required:
        return set(map(fold, required)) <= set(given)
    return any(label == ORDERING_LABEL or label.startswith(AGENT_LABEL) for label in given)


def blocked(blockers: Iterable[Blocker], terminal: Collection[str]) -> bool:
    """A blocker whose state is unknown still blocks."""
    return any(fold(blocker.state or "") not in map(fold, terminal) for blocker in blockers)


def dig(value: object, *path: str) -> Any:
    """What is at that path in a tracker's JSON, or None if anything on the way is missing."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str | None:
    """None for whatever is blank, or is not text."""
    found = dig(value, *path)
    return found if isinstance(found, str) and found.strip() else None


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text_setting(settings: TrackerSettings, key: str, default: str | None = None) -> str:
    """One of the provider's keys, which is required if it has no default."""
    value = settings.provider.get(key, default)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise TrackerError(
            "invalid_tracker_config",
            f"`tracker.provider.{key}` {'is missing' if value is None else 'is not text'}.",
            "Give it one line of text.",
        )
    return str(value).strip()


class Dropped:
    """Logs a malformed record once, and not at every poll."""

    def __init__(self) -> None:
        self._logged: set[str] = set()

    def report(self, causes: Iterable[str]) -> None:
        for cause in sorted(set(causes) - self._logged):
            self._logged.add(cause)
            log.warning("outcome=left_out reason=%s", printable(one_line(cause, 500)))
