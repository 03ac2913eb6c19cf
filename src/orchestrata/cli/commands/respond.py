import click

from orchestrata.cli import common, completing
from orchestrata.cli.follow import see_through
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Respond


@click.command()
@click.argument("text")
@click.option(
    "--task",
    "task_id",
    metavar="TASK",
    help="The task, if several could be meant.",
    shell_complete=completing.tasks,
)
@common.detach_option
@common.json_option
def respond(text: str, task_id: str | None, detach: bool, as_json: bool) -> int:
    """Answer a question, or send a task back with feedback.

    An agent that waits gets the answer at once. Otherwise it goes on in the same workspace and
    conversation, with a fresh set of attempts.
    With - for TEXT, the text is read from stdin.
    """
    request = Respond(task_id, common.text_of(text))
    client = common.connect()
    task = client.call("task.respond", request, Task)
    return see_through(client, task, as_json=as_json, detach=detach)
