import os

import click

from orchestrata.cli import common
from orchestrata.cli.commands.freeauto import describe, port_option
from orchestrata.cli.kilo.installation import installation
from orchestrata.cli.kilo.receipt import Change
from orchestrata.cli.kilo.settings import PROVIDER
from orchestrata.cli.output import can_prompt, note, say, say_json, say_table
from orchestrata.domain.freeauto import FreeAutoStatus, StartFreeAuto
from orchestrata.domain.requests import Params

_OFFER = "Start FreeAuto whenever you log in, so that Kilo finds it after a restart?"


@click.group()
def kilo() -> None:
    """Use FreeAuto and teams from your own Kilo."""


@kilo.command()
@port_option
@click.option(
    "--service/--no-service",
    default=None,
    help="Have systemd or launchd start the daemon when you log in. On a terminal, it asks.",
)
@common.json_option
def install(port: int | None, service: bool | None, as_json: bool) -> None:
    """Give Kilo FreeAuto's models, an agent for each role, and tools to submit goals.

    It turns FreeAuto on, and has Kilo refuse the commands that approve or grant power. Your other
    settings and comments stay, as does any file that you wrote or edited. Run it again after you
    add a role.
    """
    with installation(os.environ) as opened:
        if service is None:
            service = opened.has_service or (can_prompt() and click.confirm(_OFFER, err=True))
    client = common.connect()
    with installation(os.environ) as opened:
        was_on = client.call("freeauto.show", Params(), FreeAutoStatus).on
        state = client.call("freeauto.start", StartFreeAuto(port), FreeAutoStatus)
        opened.receipt.started_freeauto |= not was_on
        changes = opened.install(state, service=service)
    if as_json:
        say_json({"freeauto": state, "service": service, "files": changes})
    else:
        _list(changes)
        describe(state)
        note("Kilo can submit goals too. It is denied `approve`, `trust` and their like, but it")
        note("runs outside the sandbox: that guards against a slip, and not against an attack.")
        note(f"Try `kilo --agent {PROVIDER}-coder`. `orchestrata kilo uninstall` undoes this.")
    for name in opened.settings.kept:
        note(f"Your own `{name}` stands. To have ours, remove it and run this again.")
    if opened.settings.hides_provider:
        lists = "`enabled_providers` or `disabled_providers`"
        note(f"Kilo will not offer `{PROVIDER}` until {lists} in {opened.settings.file} lets it.")
    if not service:
        note("After a restart, any orchestrata command brings FreeAuto back; or add --service.")


@kilo.command()
@common.json_option
def uninstall(as_json: bool) -> None:
    """Take out all that `kilo install` wrote, except what you have edited since."""
    with installation(os.environ) as opened:
        changes = opened.uninstall()
        if stopped := opened.receipt.started_freeauto:
            common.connect().call("freeauto.stop", Params(), type(None))
            opened.receipt.started_freeauto = False
    if as_json:
        say_json({"stopped": stopped, "files": changes})
    elif changes or stopped:
        _list(changes)
        say("FreeAuto is off." if stopped else "FreeAuto was not started by `kilo install`.")
    else:
        say("Nothing is installed.")


def _list(changes: list[Change]) -> None:
    labels = {"kept": "yours, kept"}
    say_table([(labels.get(each.outcome, each.outcome), each.path) for each in changes])
