"""Helpers for asyncio: blocking work, work that a cancellation must not cut short, and waits."""

import asyncio
import contextlib
import contextvars
import functools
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
    call = functools.partial(contextvars.copy_context().run, function, *args, **kwargs)
    return await to_the_end(asyncio.get_running_loop().run_in_executor(None, call))


async def imported(module: str) -> ModuleType:
    """Import a slow module in a thread, so that the event loop goes on."""
    return await asyncio.to_thread(importlib.import_module, module)


async def patiently(work: Coroutine[Any, Any, T]) -> T:
    """The `Wait` that never gives up, for work that no caller is waiting on."""
    return await work


async def first_of(*works: Awaitable[Any]) -> tuple[int, Any]:
    """The index of the one that ended first, and its result. The others are cancelled."""
    tasks = [*map(asyncio.ensure_future, works)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next((index, task.result()) for index, task in enumerate(tasks) if task.done())
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def wait_at_most(event: asyncio.Event, seconds: float | None) -> None:
    """Returns once the event is set, or the time is up."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
