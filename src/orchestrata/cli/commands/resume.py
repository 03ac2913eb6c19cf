import click

from orchestrata.cli import common
from orchestrata.cli.follow import see_through
from orchestrata.domain.records import Task
from orchestrata.domain.requests import Resume


@click.command()
@common.task_argument
@common.check_option
@common.allow_option
@common.limit_options
@common.detach_option
@common.json_option
def resume(
    task_id: str | None,
    checks: tuple[str, ...],
    allow: tuple[str, ...],
    detach: bool,
    as_json: bool,
    **limits: str | None,
) -> int:
    """Go on with a task that is blocked, cancelled or needs work.

    It starts from the saved work, with a fresh set of attempts, and with the configuration and
    environment as they are now.
    """
    client = common.connect()
    request = Resume(task_id, allow or None, checks or None, common.given(limits))
    task = client.call("task.resume", request, Task)
    return see_through(client, task, as_json=as_json, detach=detach)
