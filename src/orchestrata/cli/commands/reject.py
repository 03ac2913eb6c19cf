import click

from orchestrata.cli import common
from orchestrata.cli.render import show_task
from orchestrata.domain.records import Task
from orchestrata.domain.requests import OneTask


@click.command()
@common.task_argument
@common.json_option
def reject(task_id: str | None, as_json: bool) -> None:
    """Drop a task, with its branch and workspace. Its commit is kept."""
    show_task(common.connect().call("task.reject", OneTask(task_id), Task), as_json)
