"""On a terminal: a sign of life during work that turns out to be long."""

import contextlib
import sys
import threading
from collections.abc import Iterator

_PATIENCE_S = 0.5


@contextlib.contextmanager
def working(doing: str) -> Iterator[None]:
    """Work that ends sooner draws nothing, and does not pay for importing what draws."""
    if not sys.stderr.isatty():
        yield
        return
    with contextlib.ExitStack() as shown:

        def show() -> None:
            from orchestrata.cli.live import LiveView

            shown.enter_context(LiveView(doing, None))

        timer = threading.Timer(_PATIENCE_S, show)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
