import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json
from orchestrata.domain.project import Allow


@click.command()
@click.argument("hosts", metavar="[HOST]...", nargs=-1)
@click.option("--remove", is_flag=True, help="Take these hosts away again.")
@click.option(
    "--with-login",
    is_flag=True,
    help="For tasks that hold a subscription login, whose token could then be sent there.",
)
@common.json_option
def allow(hosts: tuple[str, ...], remove: bool, with_login: bool, as_json: bool) -> None:
    """Let this project's agents and checks reach a host.

    HOST is a name, '*.example.com' or an address, with :PORT unless that is 80 or 443. It applies
    at once, except that a loopback port is forwarded from the next run on. Prints all that were
    allowed in this way.
    """
    allowed = common.connect().call("project.allow", Allow(hosts, remove, with_login), list[str])
    if as_json:
        say_json(allowed)
    elif allowed:
        note(f"This project's {'tasks with a login' if with_login else 'agents'} may also reach:")
        say("\n".join(allowed))
    else:
        beyond = "the vendor's" if with_login else "those under `sandbox.egress`"
        note(f"No host is allowed, beyond {beyond}.")
