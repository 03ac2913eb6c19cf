"""One round of `gc`: what counts as old, and what it has removed so far."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.storage import Removed, RemovedKind
from orchestrata.kernel.services import Services
from orchestrata.ledger.stamps import ago

DAY_SECONDS = 86_400


class Sweep:
    """What has been idle for `keep` seconds is old."""

    def __init__(
        self, services: Services, env: Mapping[str, str], keep: float, dry_run: bool
    ) -> None:
        self.services = services
        self.env = env
        self.keep = keep
        self.before = ago(keep)
        self.dry_run = dry_run
        self.removed: list[Removed] = []
        self.problems: list[str] = []

    def removes(self, kind: RemovedKind, name: str | Path, size: int) -> bool:
        """Note something that goes. Returns whether to remove it in fact."""
        self.removed.append(Removed(kind, str(name), size))
        return not self.dry_run

    @contextlib.contextmanager
    def trying(self, what: str | Path) -> Iterator[None]:
        """One thing that cannot be removed does not keep the others."""
        noted = len(self.removed)
        try:
            yield
        except (OrchestrataError, OSError) as error:
            del self.removed[noted:]
            self.problems.append(f"{what} is kept: {error}")


def is_idle(path: Path, seconds: float) -> bool:
    return time.time() - path.lstat().st_mtime >= seconds


def size_of(path: Path) -> int:
    """The bytes that removing it would free. A file with another hard link frees none."""
    inner = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in (path, *inner):
        with contextlib.suppress(OSError):
            facts = file.lstat()
            total += facts.st_blocks * 512 if facts.st_nlink == 1 else 0
    return total
