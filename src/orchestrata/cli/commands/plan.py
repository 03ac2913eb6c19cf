from typing import BinaryIO

import click

from orchestrata.cli import common, completing
from orchestrata.cli.follow import see_through
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Intent
from orchestrata.domain.team_requests import Plan


@click.command()
@click.argument("goal")
@click.option(
    "--steps", type=click.File("rb"), help="A roadmap of your own, in place of a planner's."
)
@click.option(
    "--agent",
    metavar="NAME",
    help="The agent for steps that name none.",
    shell_complete=completing.agents,
)
@common.check_option
@common.allow_option
@common.accept_option
@common.label_option
@common.limit_options
@common.dirty_option
@common.detach_option
@common.json_option
def plan(
    goal: str,
    steps: BinaryIO | None,
    agent: str | None,
    checks: tuple[str, ...],
    allow: tuple[str, ...],
    accept: tuple[str, ...],
    label: tuple[str, ...],
    dirty: bool | None,
    detach: bool,
    as_json: bool,
    **limits: str | None,
) -> int:
    """Have a goal planned as a roadmap, for your approval.

    No step runs until you `approve` it. With - for GOAL, it is read from stdin.
    """
    goal, written = common.text_of(goal), common.text_in(steps) if steps else None
    client = common.connect()
    dirty, chosen = common.from_uncommitted(client, dirty, goal), common.given(limits)
    intent = Intent(goal, agent, checks or None, allow, accept, label, chosen, dirty=dirty)
    task = client.call("roadmap.create", Plan(intent, written), Task)
    return see_through(client, task, as_json=as_json, detach=detach, is_new=True)
