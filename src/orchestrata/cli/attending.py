"""On a terminal, a task that waits for the user asks there."""

import contextlib

import click

from orchestrata.cli.approving import prompt_for_approval
from orchestrata.cli.common import connect
from orchestrata.cli.output import note
from orchestrata.domain.records import Task
from orchestrata.domain.requests import OneTask, Respond


def attend(task: Task) -> Task | None:
    """The task once it can go on, or None if the user leaves it waiting."""
    with contextlib.suppress(click.Abort):
        if task.waiting_for == "answer":
            return _answer(task)
        if task.waiting_for == "approval" and prompt_for_approval(client := connect(), task.id):
            return client.call("task.get", OneTask(task.id), Task)
    return None


def _answer(task: Task) -> Task | None:
    note(f"\n{task.reasons[0]}", "yellow")
    text = click.prompt("Your answer, or Enter to answer later", "", show_default=False, err=True)
    if not text.strip():
        return None
    client = connect()
    now = client.call("task.get", OneTask(task.id), Task)
    if now.waiting_for != "answer" or now.reasons[0] != task.reasons[0]:
        note("That question is no longer open, so your answer was not sent.")
        return now
    return client.call("task.respond", Respond(task.id, text), Task)
