import click

from orchestrata.cli import common, completing
from orchestrata.cli.output import say, say_json


@click.command()
@click.argument("agent", shell_complete=completing.agents)
@click.argument("arguments", metavar="[-- ARGUMENT...]", nargs=-1)
@click.option("--remove", is_flag=True, help="Forget the login, and go back to an API key.")
@common.json_option
def login(agent: str, arguments: tuple[str, ...], remove: bool, as_json: bool) -> None:
    """Sign an agent in to your subscription.

    It runs the vendor's own login, and keeps that apart from the one that the harness has when you
    run it yourself. Unlike an API key it enters the sandbox, which can then reach only the vendor.
    Arguments after `--` go to the vendor's command, as in `login codex -- --device-auth`.
    """
    from orchestrata.cli import signing_in

    hosts: tuple[str, ...] = ()
    if remove:
        signing_in.sign_out(agent)
    else:
        hosts = signing_in.sign_in(agent, arguments).hosts
    if as_json:
        say_json({"agent": agent, "logged_in": not remove, "hosts": hosts})
    elif remove:
        say(f"The login of {agent} is forgotten here. Its vendor's site can revoke it.")
    else:
        say(f"{agent} now uses your subscription. Its runs reach only {', '.join(hosts)}.")
