"""The seam for whatever does a task's work."""

from typing import Protocol

from orchestrata.domain.errors import Blocked, Exhausted
from orchestrata.domain.work import Candidate
from orchestrata.kernel.agents.routing import Routing
from orchestrata.kernel.job import Job
from orchestrata.kernel.journal import Journal


class Unavailable(Blocked):
    """The harness or its provider failed, and no limit of ours is the cause."""


class Interrupted(Blocked):
    """The worker that had the run is gone. Another run follows, at no cost in attempts."""


class ExhaustedRemotely(Exhausted):
    """Another machine's quota is used up. `until` is None if only a person can lift that."""

    def __init__(self, cause: str, until: float | None) -> None:
        super().__init__(cause)
        self.until = until


class Executor(Protocol):
    @property
    def driver(self) -> str:
        """The name that its events carry."""

    @property
    def routing(self) -> Routing | None:
        """Where its model calls would go from this machine, if anywhere."""

    async def execute(self, job: Job, journal: Journal, *, interrupted: bool) -> Candidate:
        """One run, from the task's base and its saved work. Raises `Blocked` if the agent fails,
        and `Exhausted` if it has no quota left.

        However it ends, cancellation included, the work is saved first. `interrupted` says that
        the run before this one did not finish.
        """
