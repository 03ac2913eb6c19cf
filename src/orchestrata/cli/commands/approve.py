import click

from orchestrata.cli import common, exit_codes
from orchestrata.cli.output import note
from orchestrata.cli.progress import working
from orchestrata.cli.render import show_task
from orchestrata.domain.errors import UsageError
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.requests import Approve


@click.command()
@common.task_argument
@click.option("--commit", metavar="ID", help="Refuse unless this is still the task's commit.")
@click.option("--pr", is_flag=True, help="Push it to `origin` and open a pull request instead.")
@click.option(
    "--with-mine",
    is_flag=True,
    help="With --pr: also publish your own unpushed or uncommitted work that it started from.",
)
@common.detach_option
@common.json_option
def approve(
    task_id: str | None, commit: str | None, pr: bool, with_mine: bool, detach: bool, as_json: bool
) -> int:
    """Land a task's commit, or start its roadmap.

    A commit lands on the branch that the task started from. If that has moved, the merge is
    judged first. A change that then conflicts or fails goes back to its agent, and your checkout
    stays as it was.

    With --pr, reviews and failed CI go back to the agent, and each new commit is judged and then
    pushed. It needs $GITHUB_TOKEN or $GH_TOKEN. A task that has a pull request lands only there.
    """
    if with_mine and not pr:
        raise UsageError("--with-mine applies only to a pull request.", "Add --pr.")
    client = common.connect()
    with working("landing"):
        task = client.call("task.approve", Approve(task_id, commit, pr, with_mine), Task)
    if task.commit is None:
        from orchestrata.cli.follow import see_through

        return see_through(client, task, as_json=as_json, detach=detach)
    return report_landing(task, as_json, pr=pr or task.pull_request is not None)


def report_landing(task: Task, as_json: bool, *, pr: bool = False) -> int:
    sent_back = task.status in ACTIVE
    if task.status != ("resolved" if pr else "landed"):
        lead = "It was not pushed" if pr else "It did not land"
        note(lead + (", and has gone back to its agent." if sent_back else "."), "red")
    elif pr and not as_json:
        note("Reviews and failed CI go back to the agent while the daemon is up.")
        note("`orchestrata serve` keeps it up; otherwise your next command here catches up.")
    show_task(task, as_json)
    return exit_codes.NEEDS_WORK if sent_back else exit_codes.for_task(task)
