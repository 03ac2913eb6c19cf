"""What a method knows of the daemon, and of whoever called it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded, UsageError
from orchestrata.domain.records import Session
from orchestrata.domain.remote import Token
from orchestrata.domain.threads import first_of
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.permissions.policies import Policies
from orchestrata.server.activity import Activity
from orchestrata.workspace.repository import Repository

T = TypeVar("T")
# It takes a subscription's number, if any, and events as JSON. It waits for a slow reader.
SendEvents = Callable[[int | None, list[str]], Awaitable[None]]

OPENING = "session.open"
_NO_SESSION = "No session is open.", "Call `session.open` first."
_NO_PLACE = "That call needs a project.", "Name one from `project.list` as its `place`."


class Caller:
    """One connection. `session.open` tells it where the user is, and their environment.

    Every other call gets a copy, which `placing` may put elsewhere. `token` is None only on the
    Unix socket. `code` is what the call gave from the second factor. `folder` is the session
    of a workflow whose folder is no repository, and so has no `place`.
    """

    def __init__(
        self,
        kernel: Kernel,
        activity: Activity,
        send_events: SendEvents,
        token: Token | None = None,
    ) -> None:
        self.kernel = kernel
        self.ledger = kernel.services.ledger
        self.activity = activity
        self.send_events = send_events
        self.token = token
        self.subscriptions: dict[int, asyncio.Task[None]] = {}
        self.gone = asyncio.Event()
        self.answered = asyncio.Event()
        self.env: dict[str, str] = {}
        self.code: str | None = None
        self.has_proved = False
        self.folder: Session | None = None
        self.place: tuple[Session, Repository] | OrchestrataError = UsageError(
            *(_NO_PLACE if token else _NO_SESSION)
        )

    @property
    def only_reads(self) -> bool:
        return self.token is not None and self.token.scope == "read"

    @property
    def in_project(self) -> bool:
        return self.in_repository or self.folder is not None

    @property
    def in_repository(self) -> bool:
        return not isinstance(self.place, OrchestrataError)

    @property
    def session(self) -> Session:
        return self.folder or self._place()[0]

    @property
    def repository(self) -> Repository:
        return self._place()[1]

    @property
    def policies(self) -> Policies:
        checkout = self.repository.checkout if self.in_repository else None
        root = self.session.project_root if self.in_project else ""
        return Policies(self.kernel.services, self.env, checkout, root)

    def leave(self) -> None:
        self.gone.set()
        while self.subscriptions:
            self.subscriptions.popitem()[1].cancel()

    async def prove(self, why: str) -> None:
        """Raises unless the current call came with a good code."""
        factor = self.kernel.services.second_factor
        if self.has_proved:
            return
        if not factor.enrolled:
            raise OrchestrataError(
                f"That needs a second factor, and you have none. {why}",
                "Add one with `orchestrata totp enrol`.",
            )
        if self.code is None:
            raise SecondFactorNeeded(f"That needs a code from your second factor. {why}")
        await factor.verify(self.code)
        self.has_proved = True

    async def while_here(self, work: Coroutine[Any, Any, T]) -> T:
        """For work that is of no use once the caller has gone, or the daemon is stopping."""
        result: T
        which, result = await first_of(work, self.gone.wait(), self.activity.stopping.wait())
        if which:
            raise OrchestrataError("It was stopped.")
        return result

    def _place(self) -> tuple[Session, Repository]:
        if isinstance(self.place, OrchestrataError):
            raise self.place
        return self.place
