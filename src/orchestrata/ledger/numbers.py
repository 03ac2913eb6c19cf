"""Event numbers are never used twice, even if the ledger is lost or an older one is restored.

A file beside it holds a floor. New numbers are above the floor, and none that has been used is more
than a block above it. So the file is written only once in a block.
"""

import logging
import os
import re
from pathlib import Path

FILE = "events.floor"
_BLOCK = 10_000

log = logging.getLogger(__name__)


class Numbers:
    def __init__(self, ledger: Path) -> None:
        self._file = ledger.with_name(FILE)
        text = self._file.read_bytes() if self._file.exists() else b""
        self.is_known = re.fullmatch(rb"\d+\n", text) is not None
        self.floor = int(text) if self.is_known else 0

    def first_of(self, last: int, count: int) -> int:
        """The first number for up to `count` events, in a ledger whose latest is `last`."""
        last = max(last, self.floor)
        if last + count > self.floor + _BLOCK or not self.is_known:
            try:
                self._store(max(last, last + count - _BLOCK))
            except OSError as error:
                log.warning("The floor of event numbers could not be stored: %s", error)
        return last + 1

    def skip_used(self, at_least: int = 0) -> None:
        """For a ledger that may lack the latest events."""
        if self.is_known or at_least:
            self._store(max(self.floor + _BLOCK, at_least))

    def _store(self, floor: int) -> None:
        """In place and at a fixed size, so that a full disk cannot refuse it."""
        with open(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as file:
            file.write(b"%020d\n" % floor)
            os.fsync(file.fileno())
        self.floor, self.is_known = floor, True
