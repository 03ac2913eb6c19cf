"""The tools of `orchestrata mcp`. Each calls the RPC table, and none approves or lands.

A handler's docstring is what the client's model is told of it.
"""

import asyncio
import contextlib
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from orchestrata.cli.narration import line_for
from orchestrata.cli.render import next_steps
from orchestrata.client import Client
from orchestrata.domain.errors import UsageError
from orchestrata.domain.events import decode_event
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import Intent, ListTasks, OneTask, Params, Watch
from orchestrata.domain.team_requests import GetRoadmap, Plan, Progress
from orchestrata.domain.text import one_line
from orchestrata.kernel.tools.protocol import MAX_REQUEST_BYTES, McpConnection
from orchestrata.kernel.tools.registry import Registry
from orchestrata.kernel.tools.shim import pump, send_requests

R = TypeVar("R")

_POLL_SECONDS = 0.25
_LINES = 200
_SHOWN = ("id", "title", "status", "waiting_for", "reasons", "verified", "commit", "usage")

TOOLS: Registry[None] = Registry()


class Goal(Params, frozen=True):
    """It has no checks: those are the user's, and a model's could make any work look verified."""

    goal: str
    allow: Annotated[tuple[str, ...], Meta(description="Globs of the paths it may change.")] = ()
    accept: Annotated[tuple[str, ...], Meta(description="Acceptance criteria.")] = ()


class Named(Params, frozen=True):
    task: str


class Follow(Named, frozen=True):
    start: Annotated[int, Meta(ge=0, description="The `next` of the last call.")] = 0
    seconds: Annotated[float, Meta(ge=0, le=50)] = 25


@TOOLS.add("submit_goal")
async def submit_goal(_: None, params: Goal) -> dict[str, object]:
    """Have a goal planned as a roadmap, for a team of sandboxed agents in this repository.

    It returns at once: call `follow` next. No step runs until the user approves the roadmap.
    """
    intent = Intent(params.goal, allow=params.allow, accept=params.accept)
    return _brief(await _call("roadmap.create", Plan(intent), Task))


@TOOLS.add("get_roadmap")
async def get_roadmap(_: None, params: Named) -> dict[str, object]:
    """A task's roadmap, and where each of its children stands."""
    progress = await _call("roadmap.get", GetRoadmap(params.task), Progress)
    return _brief(progress.task) | {"roadmap": progress.task.roadmap} | _children(progress)


@TOOLS.add("follow")
async def follow(_: None, params: Follow) -> dict[str, object]:
    """Wait, for at most `seconds`, until a task ends or needs the user. Says what has happened."""
    deadline = time.monotonic() + params.seconds
    while (await _call("task.get", OneTask(params.task), Task)).status in ACTIVE:
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(_POLL_SECONDS)
    raw: list[msgspec.Raw] = []
    watch = Watch(params.task, params.start, follow=False)
    task = await _call("events.watch", watch, Task, raw.append)
    events = list(map(decode_event, raw))
    lines = [line for line in map(line_for, events) if line][-_LINES:]
    return _brief(task) | {
        "happened": lines,
        "next": events[-1].seq + 1 if events else params.start,
    }


@TOOLS.add("get_outputs")
async def get_outputs(_: None, params: Named) -> dict[str, object]:
    """A task's combined output with its evidence, the checks that we ran, and its children."""
    progress = await _call("roadmap.get", GetRoadmap(params.task), Progress)
    task = progress.task
    checks = [{"command": check.command, "passed": check.passed} for check in task.checks]
    evidence = {
        "output": task.output or task.summary,
        "checks": checks,
        "criteria": task.acceptance,
    }
    return _brief(task) | evidence | _children(progress)


@TOOLS.add("list_tasks")
async def list_tasks(_: None, params: Params) -> list[dict[str, object]]:
    """This project's latest tasks."""
    tasks = await _call("task.list", ListTasks(), list[Task])
    return [_brief(task) for task in tasks if task.parent_id is None]


@TOOLS.add("cancel")
async def cancel(_: None, params: Named) -> dict[str, object]:
    """Stop a task. Its work is kept."""
    return _brief(await _call("task.cancel", OneTask(params.task), Task))


def _children(progress: Progress) -> dict[str, object]:
    shown = ("id", "step", "agent", "status", "reasons")
    return {"children": [{name: getattr(part, name) for name in shown} for part in progress.parts]}


def _brief(task: Task) -> dict[str, object]:
    steps = (
        [f"orchestrata {step}" for step in next_steps(task)] if task.status not in ACTIVE else []
    )
    return {name: getattr(task, name) for name in _SHOWN} | {"for_the_user_to_run": steps}


async def _call(
    method: str,
    params: Params,
    result: type[R],
    on_event: Callable[[msgspec.Raw], None] = lambda _: None,
) -> R:
    def call() -> R:
        with contextlib.closing(Client.open(os.getcwd(), os.environ)) as client:
            return client.call(method, params, result, on_event)

    return await asyncio.to_thread(call)


class _Toolbox:
    def listing(self) -> list[dict[str, object]]:
        return list(map(TOOLS.as_tool, TOOLS.entries))

    async def call(self, name: str, arguments: object) -> object:
        if name not in TOOLS.entries:
            known = ", ".join(TOOLS.entries)
            raise UsageError(f"There is no tool `{one_line(name, 80)}`.", f"There are: {known}.")
        return await TOOLS.call(name, None, arguments)


async def serve() -> None:
    """The standard streams may be files, which an event loop cannot watch. Threads carry them."""
    ours, theirs = socket.socketpair()
    ends = sys.stdin.fileno(), theirs.fileno()
    threading.Thread(target=send_requests, args=ends, daemon=True).start()
    written = asyncio.create_task(asyncio.to_thread(pump, theirs.fileno(), sys.stdout.fileno()))
    reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_REQUEST_BYTES)
    with contextlib.closing(writer):
        await McpConnection(_Toolbox(), reader, writer).serve()
    await written
