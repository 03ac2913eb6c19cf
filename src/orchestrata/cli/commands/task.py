import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say_json, say_table
from orchestrata.cli.render import money, show_facts, show_next, standing
from orchestrata.domain.records import Task
from orchestrata.domain.requests import ListTasks, OneTask


@click.group()
def task() -> None:
    """List tasks, or show one."""


@task.command("list")
@common.everywhere_option
@common.limit_option
@common.json_option
def list_tasks(everywhere: bool, limit: int, as_json: bool) -> None:
    """List the project's tasks, the newest first."""
    tasks = common.connect().call("task.list", ListTasks(everywhere, limit + 1), list[Task])
    if len(tasks) > limit:
        note(f"These are the newest {limit}; --limit shows more.")
    if as_json:
        say_json(tasks[:limit])
    elif tasks:
        rows = [(t.id, standing(t), t.project, t.agent, money(t.usage), t.title) for t in tasks]
        say_table([("TASK", "STATUS", "PROJECT", "AGENT", "COST", "TITLE"), *rows[:limit]])
    else:
        note("There are no tasks here yet. Start one with `orchestrata intent`.")


@task.command()
@common.task_argument
@common.json_option
def show(task_id: str | None, as_json: bool) -> None:
    """Show a task: its status, the reasons for it, its checks and its cost."""
    found = common.connect().call("task.get", OneTask(task_id), Task)
    if as_json:
        say_json(found)
    else:
        show_facts(found, in_full=True)
        show_next(found)
