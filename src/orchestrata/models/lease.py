"""How a run's model traffic is faring."""

import asyncio


class Lease:
    """`stopped` is set, with the reason, when the run must end now.

    `exhausted` says that this is because no route will take its calls for now.
    `last_error` describes the inference call that ended last, if that one failed.
    """

    def __init__(self) -> None:
        self.stopped: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.exhausted = False
        self.last_error: str | None = None

    def stop(self, reason: str, *, exhausted: bool = False) -> None:
        """The first reason stands."""
        if not self.stopped.done():
            self.exhausted = exhausted
            self.stopped.set_result(reason)
