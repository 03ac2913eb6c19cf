import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say_json, say_table
from orchestrata.domain.fleet import WorkerView
from orchestrata.domain.requests import Params
from orchestrata.domain.text import some


@click.group()
def fleet() -> None:
    """See the machines that work for this one."""


@fleet.command()
@common.json_option
def status(as_json: bool) -> None:
    """List the workers, with their agents and load."""
    workers = common.connect().call("fleet.list", Params(), list[WorkerView])
    if as_json:
        say_json(workers)
    elif workers:
        say_table([("WORKER", "STATE", "LOAD", "AGENTS", "TASKS"), *map(_row, workers)])
        for problem in filter(None, (each.problem for each in workers)):
            note(problem)
    else:
        note("No worker is there. Start one with `orchestrata worker --name NAME`.")


def _row(worker: WorkerView) -> tuple[str, ...]:
    load = f"{worker.working}/{worker.slots}" if worker.slots else "-"
    agents = ", ".join(worker.agents) or "-"
    return worker.name, worker.state, load, agents, some(worker.tasks) or "-"
