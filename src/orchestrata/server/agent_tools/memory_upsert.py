"""Storing an entry of memory."""

from orchestrata.domain.memory import Put
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.running.recall import Recall


async def memory_upsert(kernel: Kernel, run: LiveRun, params: Put) -> str:
    """Store a note that later runs on this project should have, or rewrite one of yours."""
    await Recall(run).put(params)
    return "Stored."
