"""On a terminal: a spinner during work that turns out to be long."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from orchestrata.cli.output import live_lines

_DELAY_SECONDS = 0.5


@contextlib.contextmanager
def working(doing: str) -> Iterator[None]:
    """Work that ends sooner draws nothing, and does not pay for importing what draws."""
    if not sys.stderr.isatty():
        yield
        return
    live_lines.append(spinner := DelayedSpinner(doing))
    spinner.start()
    try:
        yield
    finally:
        spinner.stop()
        live_lines.remove(spinner)


class DelayedSpinner:
    """It is among the `live_lines` before it shows, so that a prompt can hold it back."""

    def __init__(self, doing: str) -> None:
        self._doing = doing
        self._shown = contextlib.ExitStack()

    def start(self, refresh: bool = False) -> None:
        self._timer = threading.Timer(_DELAY_SECONDS, self._show)
        self._timer.start()

    def stop(self) -> None:
        self._timer.cancel()
        self._timer.join()
        self._shown.close()

    def _show(self) -> None:
        from orchestrata.cli.live import LiveView

        self._shown.enter_context(LiveView(self._doing, None))
