import click

from orchestrata.cli import common
from orchestrata.cli.render import show_task
from orchestrata.domain.records import Task
from orchestrata.domain.requests import OneTask


@click.command()
@common.task_argument
@common.json_option
def cancel(task_id: str | None, as_json: bool) -> None:
    """Stop a task. Its work is saved, and `resume` can go on from it."""
    show_task(common.connect().call("task.cancel", OneTask(task_id), Task), as_json)
