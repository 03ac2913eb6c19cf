"""The tools that agents get. Each file here has a handler of the file's own name.

A handler's docstring is what the model is told of it.
"""

import functools
import importlib
from collections.abc import Awaitable, Callable
from typing import Any

from orchestrata.config.tools import AGENT_TOOLS
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.running.live import LiveRun


def register(kernel: Kernel) -> None:
    for name in AGENT_TOOLS:
        _add(kernel, name, getattr(importlib.import_module(f"{__name__}.{name}"), name))


def _add(
    kernel: Kernel, name: str, handler: Callable[[Kernel, LiveRun, Any], Awaitable[object]]
) -> None:
    @kernel.services.tools.add(name)
    @functools.wraps(handler)
    async def with_kernel(run: LiveRun, params: Any) -> object:
        return await handler(kernel, run, params)
