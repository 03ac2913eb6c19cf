"""Following a task until it settles, even across the daemon's death."""

import sys
from collections.abc import Callable
from typing import cast

import click
import msgspec

from orchestrata.cli import exit_codes
from orchestrata.cli.attending import attend
from orchestrata.cli.common import connect
from orchestrata.cli.output import can_prompt, note
from orchestrata.cli.render import show_task
from orchestrata.client import Client, DaemonLost
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import OneTask, Watch

_RECONNECTS = 3
_TASK_OR_NONE = cast(type[Task], Task | None)


class _Position(msgspec.Struct):
    seq: int


def see_through(
    client: Client, task: Task, *, as_json: bool, detach: bool, is_new: bool = False
) -> int:
    """What every command that queues a task does next. Returns the exit code."""
    for notice in task.notices if is_new else ():
        note(notice, "yellow")
    if not detach:
        try:
            follow = _wait if as_json else narrate
            task = follow(client, task)
            while can_prompt() and (answered := attend(task)):
                task = follow(client := connect(), answered)
        except KeyboardInterrupt:
            task = _interrupted(task)
    show_task(task, as_json)
    return exit_codes.for_task(task)


def stream(
    client: Client,
    watch: Watch,
    on_event: Callable[[msgspec.Raw], None],
    reconnect: Callable[[], Client] = connect,
) -> Task | None:
    def pass_on(event: msgspec.Raw) -> None:
        nonlocal watch
        start = msgspec.json.decode(event, type=_Position).seq + 1
        watch = msgspec.structs.replace(watch, start=start, latest=False)
        on_event(event)

    for _ in range(_RECONNECTS):
        try:
            return client.call("events.watch", watch, _TASK_OR_NONE, pass_on)
        except DaemonLost:
            client = reconnect()
    raise DaemonLost


def narrate(client: Client, task: Task, reconnect: Callable[[], Client] = connect) -> Task:
    from orchestrata.cli.narration import line_for
    from orchestrata.domain.events import decode_event

    watch = Watch(task.id, latest=True)
    if not sys.stderr.isatty():

        def tell(raw: msgspec.Raw) -> None:
            if line := line_for(decode_event(raw)):
                note(line)

        return stream(client, watch, tell, reconnect) or task

    from orchestrata.cli.live import LiveView

    with LiveView("queue", task.usage) as view:

        def show(raw: msgspec.Raw) -> None:
            view.show(event := decode_event(raw), line_for(event))

        return stream(client, watch, show, reconnect) or task


def _wait(client: Client, task: Task) -> Task:
    """A watch that starts past the end of the stream sends no event."""
    return stream(client, Watch(task.id, start=sys.maxsize), lambda _: None) or task


def _interrupted(task: Task) -> Task:
    """Where nobody can be asked, Ctrl-C cancels: the work is kept, and nothing more is spent."""
    answer = "cancel"
    if can_prompt():
        question = "\nCancel the task, or detach and let it go on?"
        choices = click.Choice(["c", "d", "cancel", "detach"], case_sensitive=False)
        try:
            answer = click.prompt(f"{question} [c/d]", type=choices, show_choices=False, err=True)
        except click.Abort:
            note("")
    client = connect()
    task = client.call("task.get", OneTask(task.id), Task)
    if answer.startswith("c") and task.status in ACTIVE:
        return client.call("task.cancel", OneTask(task.id), Task)
    return task
