"""A bound on the ids and unfinished calls that a driver keeps in the daemon's memory."""

from orchestrata.drivers.channel import HarnessFailed

MAX_HELD_BYTES = 128 * 2**20
_ENTRY_BYTES = 300


class MemoryBound:
    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}
        self._total = 0

    def keep(self, name: str, more: int = 0) -> None:
        """An id is kept for the whole turn. `more` replaces what was kept with it before."""
        size = _ENTRY_BYTES + len(name) + more
        self._total += size - self._sizes.get(name, 0)
        self._sizes[name] = size
        if self._total > MAX_HELD_BYTES:
            most = MAX_HELD_BYTES // 2**20
            raise HarnessFailed(f"sent more than {most} MiB of ids and unfinished calls")
