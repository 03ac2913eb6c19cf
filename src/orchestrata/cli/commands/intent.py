from typing import Literal, get_args

import click

from orchestrata.cli import common, completing
from orchestrata.cli.follow import see_through
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.subagents import Pattern


@click.command()
@click.argument("text")
@click.option(
    "--agent",
    metavar="NAME",
    help="The agent to use, in place of the default.",
    shell_complete=completing.agents,
)
@common.check_option
@common.allow_option
@common.accept_option
@common.label_option
@common.limit_options
@click.option("--read-only", is_flag=True, help="The result is an answer, not a change.")
@common.dirty_option
@click.option(
    "--pattern",
    type=click.Choice(["auto", *get_args(Pattern)]),
    help="Have a team of agents do it, in this way.",
)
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
    pattern: Literal[Pattern, "auto"] | None,
    detach: bool,
    as_json: bool,
    **limits: str | None,
) -> int:
    """Run a task, and follow it to its verdict.

    With - for TEXT, the text is read from stdin. The task goes on if the terminal closes.
    """
    text = common.text_of(text)
    client = common.connect()
    dirty, chosen = common.from_uncommitted(client, dirty, text), common.given(limits)
    request = Intent(
        text, agent, checks or None, allow, accept, label, chosen, read_only, dirty, pattern
    )
    task = client.call("task.create", request, Task)
    return see_through(client, task, as_json=as_json, detach=detach, is_new=True)
