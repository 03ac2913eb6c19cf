import click

from orchestrata.cli import common
from orchestrata.cli.follow import see_through
from orchestrata.cli.output import can_prompt, note
from orchestrata.client import Client
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Intent, Params
from orchestrata.domain.text import some


@click.command()
@click.argument("text")
@click.option("--agent", metavar="NAME", help="The agent to use, in place of the default.")
@common.check_option
@common.allow_option
@click.option("--accept", metavar="CRITERION", multiple=True, help="What must be so. Repeatable.")
@click.option("--label", metavar="LABEL", multiple=True, help="A label for rules. Repeatable.")
@common.limit_options
@click.option("--read-only", is_flag=True, help="The result is an answer, not a change.")
@click.option("--dirty/--no-dirty", default=None, help="Start from your uncommitted work, or not.")
@common.detach_option
@common.json_option
def intent(
    text: str,
    agent: str | None,
    checks: tuple[str, ...],
    allow: tuple[str, ...],
    accept: tuple[str, ...],
    label: tuple[str, ...],
    read_only: bool,
    dirty: bool | None,
    detach: bool,
    as_json: bool,
    **limits: str | None,
) -> int:
    """Run a task, and follow it to its verdict.

    With - for TEXT, the text is read from stdin. The task goes on if the terminal closes.
    """
    text = common.text_of(text)
    client = common.connect()
    if dirty is None:
        dirty = can_prompt() and bool(text.strip()) and _wants_uncommitted(client)
    request = Intent(
        text, agent, checks or None, allow, accept, label, common.given(limits), read_only, dirty
    )
    task = client.call("task.create", request, Task)
    for notice in task.notices:
        note(notice, "yellow")
    return see_through(client, task, as_json=as_json, detach=detach)


def _wants_uncommitted(client: Client) -> bool:
    paths = client.call("session.uncommitted", Params(), list[str])
    if not paths:
        return False
    note(f"You have uncommitted work: {some(paths)}.")
    return click.confirm("Should the agent start from it?", err=True)
