"""Backing off from an automatic push that keeps failing, and at last giving it up."""

import contextlib
import time
from collections.abc import Iterator

from msgspec import Struct

from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.pulls import Held
from orchestrata.domain.records import Task

# With pauses that double from a second, the tries span an outage of about four hours.
MAX_TRIES = 16
_LONGEST_PAUSE_SECONDS = 3600


class GivenUp(OrchestrataError):
    """Only a person, a new commit or a new daemon has it tried again."""


class _Failure(Struct):
    commit: str | None
    tries: int
    not_before: float
    error: OrchestrataError


class PushRetries:
    def __init__(self) -> None:
        self._of: dict[str, _Failure] = {}

    @contextlib.contextmanager
    def trying(self, task: Task, *, by_person: bool) -> Iterator[None]:
        """Raises the last error again, until the next try is due."""
        last = self._of.get(task.id)
        if by_person or (last and last.commit != task.commit):
            last = None
        if last and (last.tries >= MAX_TRIES or time.monotonic() < last.not_before):
            raise last.error.with_traceback(None)
        self._of.pop(task.id, None)
        try:
            yield
        except Held:
            raise
        except OrchestrataError as error:
            tries = last.tries + 1 if last else 1
            pause = backoff(tries, 1, _LONGEST_PAUSE_SECONDS)
            said = error if tries < MAX_TRIES else _given_up(task, error)
            self._of[task.id] = _Failure(task.commit, tries, time.monotonic() + pause, said)
            raise said from None


def _given_up(task: Task, error: OrchestrataError) -> GivenUp:
    return GivenUp(
        f"It failed {MAX_TRIES} times, and is not tried again. {error}",
        f"Once that is put right, run `orchestrata approve {task.id} --pr`.",
    )
