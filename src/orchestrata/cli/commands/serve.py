import os
from pathlib import Path

import click

from orchestrata.cli import common, completing, exit_codes
from orchestrata.cli.output import note, say, say_json
from orchestrata.cli.render import show_task
from orchestrata.client import Client
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.places import SOCKET_NAME, state_folder

_DEFAULT = "WORKFLOW.md"


@click.command()
@click.argument(
    "workflow", metavar=f"[{_DEFAULT}]", required=False, shell_complete=completing.files
)
@click.option("--issue", metavar="ID", help="Run this one issue, and exit with its task's code.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="For the workflow's HTTP API; 0 for any."
)
@common.json_option
def serve(workflow: str | None, issue: str | None, port: int | None, as_json: bool) -> int:
    """Run the daemon in the foreground, and a workflow's issues with it.

    Naming a workflow file trusts it as it stands. ./WORKFLOW.md is used if it is trusted already.
    Other commands start a daemon when they need one, so with no workflow this is for service
    managers and for its log.
    """
    from orchestrata.server import daemon

    served, state = None, Path(state_folder(os.environ))
    if workflow or os.path.exists(_DEFAULT):
        from orchestrata.server.workflows import ServedWorkflow

        path, env = Path(os.path.abspath(workflow or _DEFAULT)), dict(os.environ)
        served = ServedWorkflow(
            path=path, named=bool(workflow), cwd=Path.cwd(), env=env, port=port, issue=issue
        )
    elif issue or port is not None:
        raise UsageError(f"missing_workflow_file: there is no {_DEFAULT} here.", "Name the file.")
    running = Client.running(os.environ)
    if running and not running.stop(if_idle=True).stopping:
        raise OrchestrataError("A daemon is already at work.", "End it with `orchestrata stop`.")

    def ready() -> None:
        facts = served.facts if served else {}
        if as_json and not issue:
            say_json({"socket": str(state / SOCKET_NAME), "pid": os.getpid(), **facts})
            return
        lines = [f"Listening on {state / SOCKET_NAME}"]
        lines += [f"Running {facts['workflow']}"] if facts else []
        if "api" in facts:
            lines.append(f"Its API is at {facts['api']}, with the token in {facts['token_file']}")
        (note if issue else say)("\n".join(lines))

    daemon.serve(state, idle_seconds=None, ready=ready, served=served)
    if served and served.task:
        show_task(served.task, as_json)
        return exit_codes.for_task(served.task)
    return exit_codes.CANCELLED if issue else exit_codes.SUCCESS
