import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.cli.render import spending
from orchestrata.domain.records import Run
from orchestrata.domain.requests import ListRuns, OneRun

_VERDICTS = {True: "passed", False: "refused", None: "none"}
_HEADINGS = ("RUN", "TASK", "ATTEMPT", "AGENT", "STATUS", "VERDICT", "COST")


@click.group()
def run() -> None:
    """List runs, or show one. A run is one attempt at a task."""


@run.command("list")
@common.task_argument
@common.limit_option
@common.json_option
def list_runs(task_id: str | None, limit: int, as_json: bool) -> None:
    """List the runs of one task, or of the project's tasks, the oldest first."""
    runs = common.connect().call("run.list", ListRuns(task_id, limit), list[Run])
    if as_json:
        say_json(runs)
    elif runs:
        say_table([_HEADINGS, *map(_cells, runs)])
    else:
        note("There are no runs here yet.")


@run.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@common.json_option
def show(run_id: str | None, as_json: bool) -> None:
    """Show a run, by default the latest."""
    found = common.connect().call("run.get", OneRun(run_id), Run)
    if as_json:
        say_json(found)
        return
    more = [("started", found.started), ("ended", found.ended), ("commit", found.commit)]
    rows = [*zip(map(str.lower, _HEADINGS), _cells(found), strict=True), *more]
    say_table([(name, value) for name, value in rows if value])
    for paragraph in filter(None, (*found.reasons, found.summary)):
        say(f"\n{paragraph}")


def _cells(each: Run) -> tuple[str, ...]:
    verdict, cost = _VERDICTS[each.passed], spending(each.usage)
    return each.id, each.task_id, str(each.attempt), each.agent, each.status, verdict, cost
