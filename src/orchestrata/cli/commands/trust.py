import os

import click

from orchestrata.cli import common, completing
from orchestrata.cli.output import can_prompt, note, say, say_json
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.project import AskedSettings, Setting, TrustSettings


@click.command()
@click.argument("workflow", required=False, shell_complete=completing.files)
@click.option("--yes", is_flag=True, help="Do not ask.")
@common.json_option
def trust(workflow: str | None, yes: bool, as_json: bool) -> None:
    """Let the project widen the sandbox, raise a limit or use a key.

    It trusts those settings, and the project's workflow files, as they stand. One that changes
    needs trust again. WORKFLOW names one such file, which may lie anywhere.
    """
    client = common.connect()
    workflow = workflow and os.path.abspath(workflow)
    settings = client.call("project.settings", AskedSettings(workflow), list[Setting])
    if wanted := [setting for setting in settings if not setting.trusted]:
        note(f"{workflow or 'This project'} asks for:")
        for setting in wanted:
            note(f"  {setting.key}: {setting.value}")
        if not yes and not can_prompt():
            raise UsageError("There is no terminal to ask on.", "Run `orchestrata trust --yes`.")
        if not yes and not click.confirm("Trust these settings?", err=True):
            raise OrchestrataError("Nothing was trusted.")
        request = TrustSettings(tuple(setting.digest for setting in wanted), workflow)
        settings = client.call("project.trust", request, list[Setting])
    if as_json:
        say_json(settings)
    else:
        say(
            "Trusted."
            if wanted
            else f"Nothing in {workflow or 'this project'} is waiting for trust."
        )
