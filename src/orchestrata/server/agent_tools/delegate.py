"""Handing a task to another agent."""

from orchestrata.kernel.delegation import delegate as delegation
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun


async def delegate(
    kernel: Kernel, run: LiveRun, params: delegation.Delegation
) -> dict[str, object]:
    """Hand a task to another agent, and wait for its output. It starts from your files.

    If the status is `landed`, its change has been checked and is now in your working tree.
    It spends from your budget.
    """
    return await delegation.delegate(kernel, run, params)
