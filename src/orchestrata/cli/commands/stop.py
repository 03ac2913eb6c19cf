import os

import click

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json
from orchestrata.client import Client
from orchestrata.domain.requests import Stopping
from orchestrata.domain.text import some


@click.command()
@common.json_option
def stop(as_json: bool) -> None:
    """Stop the daemon.

    Running tasks are saved, and go on when a command next starts it. To end one, use cancel.
    """
    client = Client.running(os.environ)
    result = client.stop() if client else Stopping(False, ())
    if as_json:
        say_json(result)
    elif result.interrupted:
        say(f"Stopped. The next orchestrata command carries on with {some(result.interrupted)}.")
    else:
        say("Stopped." if result.stopping else "The daemon is not running.")
