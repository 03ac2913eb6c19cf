"""Steps that must not hold up the event loop, or be left half done when a task is cancelled."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Coroutine
from types import ModuleType
from typing import Any, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Wait(Protocol):
    """Awaits a step that may be given up, and raises an error if whoever asked for it has gone."""

    async def __call__(self, work: Coroutine[Any, Any, T]) -> T: ...


async def to_the_end(work: Awaitable[T]) -> T:
    """Let the work finish, and only then pass on a cancellation."""
    future = asyncio.ensure_future(work)
    cancelled = False
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            cancelled = True
    if cancelled:
        raise asyncio.CancelledError from future.exception()
    return future.result()


async def off_loop(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a blocking function in a thread, to its end."""
    return await to_the_end(asyncio.to_thread(function, *args, **kwargs))


async def imported(module: str) -> ModuleType:
    """A module that is too slow to load on the event loop, or before it is needed."""
    return await asyncio.to_thread(importlib.import_module, module)


async def patiently(work: Coroutine[Any, Any, T]) -> T:
    """The `Wait` for work that no caller can walk away from."""
    return await work
