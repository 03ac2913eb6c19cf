import os
from pathlib import Path

import click

from orchestrata.cli import common, completing
from orchestrata.cli.output import note, say, say_json
from orchestrata.cli.progress import working
from orchestrata.config.units import format_size
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import counted


@click.command()
@click.argument(
    "destination", metavar="[FILE|FOLDER]", required=False, shell_complete=completing.files
)
@common.json_option
def backup(destination: str | None, as_json: bool) -> None:
    """Save the ledger, your settings and open tasks' work in one file.

    Tasks go on meanwhile. By default it is written to the state folder. Keep it private: it has the
    text of open tasks, and the daemon's own keys.
    """
    from orchestrata.kernel.storage.backup import back_up

    target = Path(os.path.abspath(os.path.expanduser(destination))) if destination else None
    try:
        if target and destination and destination.endswith("/"):
            target.mkdir(parents=True, exist_ok=True)
        with working("backing up"):
            result = back_up(os.environ, target)
    except OSError as error:
        raise OrchestrataError(f"No backup was made: {error}.") from error
    for problem in result.problems:
        note(problem, "yellow")
    if as_json:
        say_json(result)
    else:
        say(f"Saved {counted(result.tasks, 'task')} to {result.path} ({format_size(result.size)}).")
