"""How a run's model traffic is faring."""

import asyncio


class Lease:
    """`stopped` is set, with the reason, when the run must end now.

    `last_error` describes the inference call that ended last, if that one failed.
    """

    def __init__(self) -> None:
        self.stopped: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.last_error: str | None = None

    def stop(self, reason: str) -> None:
        """The first reason stands."""
        if not self.stopped.done():
            self.stopped.set_result(reason)
