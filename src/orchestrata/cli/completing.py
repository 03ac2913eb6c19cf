"""What a shell offers for an argument. It reads files, and so starts no daemon."""

import contextlib
import os
from typing import TYPE_CHECKING

import click

from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import one_line, printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from orchestrata.domain.records import Task
    from orchestrata.workspace.repository import Repository

_FOR_OPEN_TASKS = ("approve", "reject", "cancel", "resume", "respond")
_MAX_TASKS = 50
_HINT_CHARS = 70


def tasks(context: click.Context, _: click.Parameter, typed: str) -> list["CompletionItem"]:
    from orchestrata.domain.records import CLOSED

    unwanted = CLOSED if context.command.name in _FOR_OPEN_TASKS else ()
    return [_offer(task, typed) for task in _newest(typed) if task.status not in unwanted]


def cards(_: click.Context, __: click.Parameter, typed: str) -> list["CompletionItem"]:
    return [_offer(task, typed) for task in _newest(typed, cards=True)]


def agents(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from orchestrata.config.load import load, user_file

    repository = _repository()
    try:
        found = load(user_file(os.environ), repository.checkout if repository else None, ())
    except OrchestrataError:
        return []
    # Only the daemon knows which of the project's agents are trusted.
    written = (key.split(".")[1] for key in found.written if key.startswith("agents."))
    return sorted(name for name in {*found.settings.agents, *written} if name.startswith(typed))


def files(_: click.Context, __: click.Parameter, typed: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def _offer(task: "Task", typed: str) -> "CompletionItem":
    """An id may be given without its prefix, and a shell keeps only what continues the word."""
    from click.shell_completion import CompletionItem

    name = task.id if task.id.startswith(typed) else task.id.removeprefix("tsk_")
    hint = one_line(f"{task.status.replace('_', ' ')}: {task.title}", _HINT_CHARS)
    return CompletionItem(name, help=printable(hint))


def _newest(typed: str, *, cards: bool = False) -> list["Task"]:
    from pathlib import Path

    from orchestrata.domain.places import state_folder
    from orchestrata.ledger.glance import newest_tasks

    start = "tsk_" if "tsk_".startswith(typed) else "tsk_" + typed.removeprefix("tsk_")
    repository = _repository()
    root = str(repository.root) if repository else None
    return newest_tasks(Path(state_folder(os.environ)), root, start, _MAX_TASKS, cards=cards)


def _repository() -> "Repository | None":
    from pathlib import Path

    from orchestrata.workspace.repository import Repository

    with contextlib.suppress(OrchestrataError, OSError):
        return Repository.find(Path.cwd(), os.environ)
    return None
