import tempfile
from typing import BinaryIO

import click

from orchestrata.cli import common
from orchestrata.cli.output import can_prompt, note, say, say_json, say_table
from orchestrata.cli.render import show_next, show_task, standing
from orchestrata.cli.roadmaps import show_roadmap
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import Task
from orchestrata.domain.team_requests import EditRoadmap, GetRoadmap, Progress


@click.group()
def roadmap() -> None:
    """Show a team's steps, or edit a roadmap."""


@roadmap.command()
@common.task_argument
@click.option("--yaml", "as_yaml", is_flag=True, help="Print it as a file that `edit` takes.")
@common.json_option
def show(task_id: str | None, as_yaml: bool, as_json: bool) -> None:
    """Show a task's roadmap, and where each of its children stands."""
    progress = common.connect().call("roadmap.get", GetRoadmap(task_id, as_yaml), Progress)
    task = progress.task
    if as_json:
        say_json(progress)
    elif as_yaml:
        say((progress.source or "").rstrip())
    else:
        say(f"{task.id}  {standing(task)}  {task.title}")
        if task.roadmap:
            show_roadmap(task, progress.parts)
        if rows := [(p.id, p.status.replace("_", " "), p.agent, p.step) for p in progress.parts]:
            say()
            say_table([("CHILD", "STATUS", "AGENT", "STEP"), *rows])
        show_next(task)


@roadmap.command()
@common.task_argument
@click.option("--steps", type=click.File("rb"), help="The new roadmap, in place of an editor.")
@common.json_option
def edit(task_id: str | None, steps: BinaryIO | None, as_json: bool) -> None:
    """Change a roadmap that awaits your approval, in your editor or from a file."""
    if steps:
        show_task(_send(task_id, common.text_in(steps)), as_json)
        return
    if not can_prompt():
        raise UsageError("There is no terminal for an editor.", "Give the roadmap with --steps.")
    progress = common.connect().call("roadmap.get", GetRoadmap(task_id, to_edit=True), Progress)
    task_id, text = progress.task.id, progress.source or ""
    try:
        while (edited := click.edit(text, extension=".yaml", require_save=False) or "") != text:
            text = edited
            try:
                show_task(_send(task_id, text, progress.source), as_json)
                return
            except UsageError as error:
                note(f"{error}\nThe editor opens again. Leave the text as it is to give up.", "red")
                click.pause(err=True)
    except (OrchestrataError, click.ClickException):
        _set_aside(task_id, text, progress.source)
        raise
    note("The roadmap is unchanged.")
    _set_aside(task_id, text, progress.source)


def _send(task_id: str | None, steps: str, replaces: str | None = None) -> Task:
    return common.connect().call("roadmap.edit", EditRoadmap(task_id, steps, replaces), Task)


def _set_aside(task_id: str, text: str, source: str | None) -> None:
    if text != source:
        with tempfile.NamedTemporaryFile(prefix="roadmap-", suffix=".yaml", delete=False) as file:
            file.write(text.encode())
        note(f"Your text is kept, for `orchestrata roadmap edit {task_id} --steps {file.name}`.")
