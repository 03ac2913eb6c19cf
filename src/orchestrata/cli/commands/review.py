import click

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json
from orchestrata.cli.render import show_facts, show_next
from orchestrata.domain.requests import OneTask, Review

_COLOURS = {"+": "green", "-": "red", "@": "cyan", "d": "yellow"}
_LEFT_OUT_LINES = 200


@click.command()
@common.task_argument
@common.json_option
def review(task_id: str | None, as_json: bool) -> None:
    """Show a task's diff, checks, verdict and cost."""
    result = common.connect().call("task.review", OneTask(task_id), Review)
    if as_json:
        say_json(result)
    else:
        show_review(result)
        show_next(result.task, reviewed=True)


def show_review(result: Review) -> None:
    task = result.task
    show_facts(task, in_full=True)
    _show_diff(_lines(result.diff))
    if lines := _lines(result.left_out_diff):
        say("\nLeft out of the change, and not landed with it:")
        _show_diff(lines[:_LEFT_OUT_LINES])
        if len(lines) > _LEFT_OUT_LINES:
            say(f"The rest: git diff {task.left_out_commit}^ {task.left_out_commit}")


def _lines(diff: str) -> list[str]:
    return diff.replace("\r\n", "\n").split("\n")[:-1]


def _show_diff(lines: list[str]) -> None:
    if lines:
        say()
    for line in lines:
        say(line, _COLOURS.get(line[:1]))
