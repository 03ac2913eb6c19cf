import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.domain.freeauto import DEFAULT_PORT, FreeAutoStatus, StartFreeAuto
from orchestrata.domain.requests import Params

port_option = click.option(
    "--port",
    metavar="N",
    type=click.IntRange(1024, 65535),
    help=f"The port on 127.0.0.1: the last one used, or at first {DEFAULT_PORT}.",
)


@click.group()
def freeauto() -> None:
    """Serve the roles' free models to any OpenAI client on this machine."""


@freeauto.command()
@port_option
@common.json_option
def start(port: int | None, as_json: bool) -> None:
    """Turn FreeAuto on, with this terminal's keys.

    It stays on, in every later daemon too, until `freeauto stop`.
    """
    _show(common.connect().call("freeauto.start", StartFreeAuto(port), FreeAutoStatus), as_json)


@freeauto.command()
@common.json_option
def status(as_json: bool) -> None:
    """Show the address, the token's file, and the models that serve each role."""
    _show(common.connect().call("freeauto.show", Params(), FreeAutoStatus), as_json)


@freeauto.command()
@common.json_option
def stop(as_json: bool) -> None:
    """Turn FreeAuto off."""
    common.connect().call("freeauto.stop", Params(), type(None))
    if as_json:
        say_json({"on": False})
    else:
        say("FreeAuto is off.")


def _show(state: FreeAutoStatus, as_json: bool) -> None:
    if as_json:
        say_json(state)
    else:
        describe(state)


def describe(state: FreeAutoStatus) -> None:
    if state.problem or not state.on:
        say(state.problem or "FreeAuto is off. `orchestrata freeauto start` turns it on.")
    else:
        say(f"FreeAuto is at {state.url}, and its API key is in {state.token_file}")
    rows = [(role.role, ", ".join(role.models) or "none") for role in state.roles]
    say_table([("ROLE", "FREE MODELS"), *rows])
    keyless = [role.problem for role in state.roles if role.models and role.problem]
    unserved = [role.problem for role in state.roles if not role.models]
    for problem in filter(None, dict.fromkeys([*keyless, *unserved[:1]])):
        note(problem)
    if state.keys_in_memory and not keyless:
        note(
            f"{', '.join(state.keys_in_memory)} is kept in memory only. After a restart, run any"
            " orchestrata command where it is set, or give its provider an `api_key_command`."
        )
