import os

import click

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json
from orchestrata.config.fleet_values import NAME, NAME_CURE
from orchestrata.config.units import parse_duration, parse_flag
from orchestrata.domain.errors import UsageError
from orchestrata.domain.extras import needing
from orchestrata.domain.fleet import WorkerView


@click.command()
@click.option("--name", required=True, help="What a fleet agent's `target` calls this worker.")
@click.option(
    "--slots",
    metavar="N",
    type=click.IntRange(1, 1024),
    help="How many runs it takes at once; `limits.concurrency` by default.",
)
@click.option(
    "--drain",
    metavar="TIME",
    default="10m",
    help="How long its runs may go on once it is told to stop; 10m by default.",
)
@common.json_option
def worker(name: str, slots: int | None, drain: str, as_json: bool) -> None:
    """Run other machines' tasks here, with this machine's agents and keys.

    It needs `redis.url` and `fleet.secret` in your config.yaml. SIGTERM or Ctrl-C lets its runs
    finish. A second one hands them back, with their work so far.
    """
    if not NAME.fullmatch(name):
        raise UsageError("--name is not a usable name.", NAME_CURE)
    drain_seconds = parse_flag("--drain", drain, parse_duration)

    def ready(view: WorkerView) -> None:
        if as_json:
            say_json(view)
        else:
            agents = ", ".join(view.agents)
            say(f"The worker {name} is ready. Slots: {view.slots}. Agents: {agents}.")

    needing("fleet", "orchestrata.fleet.worker.main").serve(
        name, slots, drain_seconds, dict(os.environ), ready
    )
