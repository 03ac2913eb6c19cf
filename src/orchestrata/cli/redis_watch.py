"""`watch --redis`: the same stream, on a machine with neither the daemon nor the checkout."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrata.cli.output import note
from orchestrata.config.load import load, user_file
from orchestrata.domain import events
from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import ACTIVE, STATUSES, Task
from orchestrata.domain.requests import Watch
from orchestrata.domain.text import some
from orchestrata.fleet.connection import address_of
from orchestrata.fleet.stream_reader import Entry, StreamReader

OnEvent = Callable[[msgspec.Raw], None]

# A task that has only just started may not have reached Redis yet.
_APPEAR_SECONDS = 3


def stream(watch: Watch, on_event: OnEvent) -> Task | None:
    """The task, as far as its events tell of it."""
    address = address_of(load(user_file(os.environ), None, ()).settings.redis, os.environ)

    def show(entry: Entry) -> None:
        if entry.event.seq >= watch.start:
            on_event(entry.json)

    async def read() -> Task | None:
        reader = StreamReader(address, lambda problem: note(problem, "yellow"))
        async with contextlib.aclosing(reader):
            return await (_all if watch.task is None else _one)(reader, watch, show)

    return asyncio.run(read())


async def _all(reader: StreamReader, watch: Watch, show: Callable[[Entry], None]) -> None:
    if watch.follow and not watch.start:
        for entry in await _under_way(reader):
            show(entry)
    while watch.follow or not reader.at_end:
        for entry in await reader.read():
            show(entry)


async def _under_way(reader: StreamReader) -> list[Entry]:
    """The events of the tasks that have not settled, each since it was last queued."""
    active: dict[str, list[tuple[int, Entry]]] = {}
    count = 0
    while not reader.at_end:
        for entry in await reader.read():
            task_id, kind, count = entry.event.task_id, entry.event.kind, count + 1
            if kind in ACTIVE or task_id in active:
                active.setdefault(task_id, []).append((count, entry))
            if kind in STATUSES and kind not in ACTIVE:
                active.pop(task_id, None)
    return [entry for _, entry in sorted(pair for each in active.values() for pair in each)]


async def _one(reader: StreamReader, watch: Watch, show: Callable[[Entry], None]) -> Task:
    entries = await _so_far(reader, watch.task or "", _APPEAR_SECONDS if watch.follow else 0)
    first = entries[0]
    task = _blank(first.event)
    while True:
        for entry in entries:
            show(entry)
            task = _after(task, entry)
        if not watch.follow or (task.status not in ACTIVE and reader.is_level_with(first.source)):
            return task
        entries = [entry for entry in await reader.read() if entry.event.task_id == task.id]


async def _so_far(reader: StreamReader, name: str, patience: float) -> list[Entry]:
    start, deadline = "tsk_" + name.removeprefix("tsk_"), time.monotonic() + patience
    found: list[Entry] = []
    while not (reader.at_end and (found or time.monotonic() > deadline)):
        found += [entry for entry in await reader.read() if entry.event.task_id.startswith(start)]
    names = list(dict.fromkeys(entry.event.task_id for entry in found))
    if not (name and names):
        raise UsageError(
            f"No task in the stream has the id {name!r}.",
            "`orchestrata watch --redis --no-follow` shows what it holds.",
        )
    if len(names) > 1:
        raise UsageError(f"{name!r} could be {some(names)}.", "Give more of the id.")
    return found


def _blank(event: events.Event[msgspec.Raw]) -> Task:
    unknown = ("title", "branch", "base", "project_root", "checkout", "created", "updated")
    known = {"id": event.task_id, "agent": event.volk, "driver": event.driver, "target": None}
    place = {"project": event.project, "session_id": event.session_id}
    return msgspec.convert(dict.fromkeys(unknown, "") | known | place, Task)


def _after(task: Task, entry: Entry) -> Task:
    changes: dict[str, Any] = {}
    event = events.decode_if_known(entry.json)
    if event and event.run_id and event.run_id not in task.runs:
        runs = (*task.runs, event.run_id)
        task = replace(task, runs=runs, attempts=len(runs), checks=(), verified=False)
    match event and event.payload:
        case events.StatusChange(status, reasons, waiting_for, title):
            changes = {"status": status, "reasons": reasons, "waiting_for": waiting_for}
            changes["title"] = title
        case events.Checked() as check:
            others = (each for each in task.checks if each.command != check.command)
            changes = {"checks": (*others, check)}
        case events.Verdict() as verdict:
            changes = {"verified": verdict.verified}
        case events.Artifact(commit, paths):
            changes = {"commit": commit, "artifacts": paths}
        case events.Proposal(summary):
            changes = {"summary": summary}
        case events.ModelCall() as call:
            changes = {"usage": task.usage + call.usage}
        case events.Degraded():
            changes = {"degraded": True}
    return replace(task, **changes)
