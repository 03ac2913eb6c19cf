import click

from orchestrata.cli import common
from orchestrata.cli.output import can_prompt, note, say, say_json
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.requests import Params, Setting, TrustSettings


@click.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@common.json_option
def trust(yes: bool, as_json: bool) -> None:
    """Let the project's settings widen the sandbox, raise a limit or use a key.

    It trusts those settings, and its workflows', as they stand. One that changes needs trust again.
    """
    client = common.connect()
    settings = client.call("project.settings", Params(), list[Setting])
    if wanted := [setting for setting in settings if not setting.trusted]:
        note("This project asks for:")
        for setting in wanted:
            note(f"  {setting.key}: {setting.value}")
        if not yes and not can_prompt():
            raise UsageError("There is no terminal to ask on.", "Run `orchestrata trust --yes`.")
        if not yes and not click.confirm("Trust these settings?", err=True):
            raise OrchestrataError("Nothing was trusted.")
        request = TrustSettings(tuple(setting.digest for setting in wanted))
        settings = client.call("project.trust", request, list[Setting])
    if as_json:
        say_json(settings)
    else:
        say("Trusted." if wanted else "Nothing in this project is waiting for trust.")
