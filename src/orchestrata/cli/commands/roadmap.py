from typing import BinaryIO

import click

from orchestrata.cli import common
from orchestrata.cli.output import can_prompt, note, say, say_json, say_table
from orchestrata.cli.render import show_next, show_task, standing
from orchestrata.cli.roadmaps import show_roadmap
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.records import Task
from orchestrata.domain.requests import OneTask
from orchestrata.domain.team_requests import EditRoadmap, Progress


@click.group()
def roadmap() -> None:
    """Show a team's steps, or edit a roadmap."""


@roadmap.command()
@common.task_argument
@click.option("--yaml", "as_yaml", is_flag=True, help="Print it as a file that `edit` takes.")
@common.json_option
def show(task_id: str | None, as_yaml: bool, as_json: bool) -> None:
    """Show a task's roadmap, and where each of its children stands."""
    progress = common.connect().call("roadmap.get", OneTask(task_id), Progress)
    task = progress.task
    if as_json:
        say_json(progress)
    elif as_yaml:
        say(_source(progress).rstrip())
    else:
        say(f"{task.id}  {standing(task)}  {task.title}")
        if task.roadmap:
            show_roadmap(task.roadmap, progress.parts)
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
    progress = common.connect().call("roadmap.get", OneTask(task_id), Progress)
    text = _source(progress)
    while (edited := click.edit(text, extension=".yaml", require_save=False)) != text:
        text = edited or ""
        try:
            show_task(_send(progress.task.id, text), as_json)
            return
        except OrchestrataError as error:
            note(f"{error}\nThe editor opens again. Leave the text as it is to give up.", "red")
            click.pause(err=True)
    note("The roadmap is unchanged.")


def _send(task_id: str | None, steps: str) -> Task:
    return common.connect().call("roadmap.edit", EditRoadmap(task_id, steps), Task)


def _source(progress: Progress) -> str:
    if progress.source is None:
        raise OrchestrataError(f"{progress.task.id} has no roadmap that awaits approval.")
    return progress.source
