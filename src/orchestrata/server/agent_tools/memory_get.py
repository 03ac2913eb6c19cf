"""Reading one entry of memory."""

from orchestrata.domain.memory import Entry, Get
from orchestrata.domain.text import head
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.running.recall import Recall


async def memory_get(kernel: Kernel, run: LiveRun, params: Get) -> dict[str, object]:
    """Read the whole of one entry of memory. A task's summary has the task's id as its key."""
    entry = await Recall(run).get(params.key)
    return shown(entry, len(entry.value))


def shown(entry: Entry, chars: int) -> dict[str, object]:
    fields = {name: getattr(entry, name) for name in ("key", "tags", "scope", "author", "updated")}
    return fields | {"value": head(entry.value, chars)}
