import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json
from orchestrata.domain.requests import Allow


@click.command()
@click.argument("hosts", metavar="[HOST]...", nargs=-1)
@click.option("--remove", is_flag=True, help="Take these hosts away again.")
@common.json_option
def allow(hosts: tuple[str, ...], remove: bool, as_json: bool) -> None:
    """Let this project's agents and checks reach a host.

    HOST is a name, '*.example.com' or an address, with :PORT unless that is 80 or 443. It applies
    at once, except that a loopback port is forwarded from the next run on. Prints all that were
    allowed in this way.
    """
    allowed = common.connect().call("project.allow", Allow(hosts, remove), list[str])
    if as_json:
        say_json(allowed)
    elif allowed:
        say("\n".join(allowed))
    else:
        note("No host is allowed, beyond those under `sandbox.egress`.")
