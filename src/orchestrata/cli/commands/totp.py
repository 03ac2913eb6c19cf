import click

from orchestrata.cli import common
from orchestrata.cli.output import can_prompt, note, say, say_json
from orchestrata.domain.requests import Params
from orchestrata.domain.totp import Code, Enrolment, FactorStatus


@click.group()
def totp() -> None:
    """Set up the second factor that high-risk actions need.

    Such an action asks for a code on a terminal, and otherwise reads $ORCHESTRATA_TOTP.
    """


@totp.command()
@common.json_option
def enrol(as_json: bool) -> None:
    """Make a secret for your authenticator app. It counts once a code confirms it."""
    client = common.connect()
    offered = client.call("totp.enrol", Params(), Enrolment)
    if as_json:
        say_json(offered)
        return
    note("Add this to your authenticator app. It is not shown again.")
    say(f"secret  {offered.secret}\nuri     {offered.uri}")
    if can_prompt():
        code = click.prompt("The code that the app now shows", err=True)
        _show(client.call("totp.confirm", Code(code), FactorStatus), as_json)
    else:
        note("Within ten minutes, run `orchestrata totp confirm CODE`.")


@totp.command()
@click.argument("code")
@common.json_option
def confirm(code: str, as_json: bool) -> None:
    """Finish enrolling, with a code from the new secret."""
    _show(common.connect().call("totp.confirm", Code(code), FactorStatus), as_json)


@totp.command()
@common.json_option
def show(as_json: bool) -> None:
    """Say whether there is a second factor."""
    _show(common.connect().call("totp.show", Params(), FactorStatus), as_json)


@totp.command()
@common.json_option
def remove(as_json: bool) -> None:
    """Remove the second factor. That needs a code from it."""
    _show(common.connect().call("totp.remove", Params(), FactorStatus), as_json)


def _show(status: FactorStatus, as_json: bool) -> None:
    if as_json:
        say_json(status)
    elif status.enrolled:
        say(f"A second factor is enrolled, since {status.since}.")
    else:
        say("There is no second factor. `orchestrata totp enrol` adds one.")
