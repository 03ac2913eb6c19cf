import os
from pathlib import Path

import click

from orchestrata.cli import common
from orchestrata.cli.output import say, say_json
from orchestrata.client import Client
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.places import SOCKET_NAME, state_folder


@click.command()
@common.json_option
def serve(as_json: bool) -> None:
    """Run the daemon in the foreground, until it is stopped.

    Other commands start one when they need it, so this is for service managers and for its log.
    """
    from orchestrata.server import daemon

    running = Client.running(os.environ)
    if running and not running.stop(if_idle=True).stopping:
        raise OrchestrataError("A daemon is already at work.", "End it with `orchestrata stop`.")
    state = Path(state_folder(os.environ))

    def ready() -> None:
        if as_json:
            say_json({"socket": str(state / SOCKET_NAME), "pid": os.getpid()})
        else:
            say(f"Listening on {state / SOCKET_NAME}")

    daemon.serve(state, idle_seconds=None, ready=ready)
