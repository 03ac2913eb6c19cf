"""A sandbox's time limit, which stands still while its agent waits for someone else."""

import asyncio


class Clock:
    def __init__(self, seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._left = seconds
        self._timer: asyncio.TimerHandle | None = None
        self.expired: asyncio.Future[None] = self._loop.create_future()

    def start(self) -> None:
        if self._timer is None and not self.expired.done():
            self._timer = self._loop.call_later(self._left, self.expired.set_result, None)

    def stop(self) -> None:
        if self._timer is not None:
            self._left = self._timer.when() - self._loop.time()
            self._timer.cancel()
            self._timer = None
