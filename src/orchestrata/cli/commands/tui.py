import os
import sys

import click

from orchestrata.cli import common, exit_codes
from orchestrata.cli.output import can_prompt
from orchestrata.domain.errors import UsageError
from orchestrata.domain.extras import needing


@click.command()
@common.everywhere_option
@common.json_option
def tui(everywhere: bool, as_json: bool) -> int:
    """See and steer tasks in the terminal.

    It has the inbox, streams, diffs and the board.
    """
    if as_json or not (can_prompt() and sys.stdout.isatty()):
        raise UsageError(
            "`tui` draws on a terminal, and has no other output.",
            "A program can follow `orchestrata watch --json`.",
        )
    module = needing("tui", "orchestrata.cli.tui.app")
    client = common.connect()
    client.close()
    console = module.Console(common.current_folder(), os.environ, client.session, everywhere)
    console.run()
    return console.return_code or exit_codes.SUCCESS
