import os
import sys
import webbrowser

import click

from orchestrata.cli import common
from orchestrata.cli.output import can_prompt, note, say, say_json
from orchestrata.domain.page import TICKET_SECONDS, Invitation, OpenPage
from orchestrata.domain.remote import DEFAULT_PORTS


@click.command()
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    help=f"By default the last one used, or at first {DEFAULT_PORTS['websocket']}."
    " 0 is any free one.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@common.json_option
def web(port: int | None, no_browser: bool, as_json: bool) -> None:
    """Open the web page, signed in.

    Off a terminal, or with no browser, it prints an address that signs one browser in. The page is
    served until `rpc stop`.
    """
    invitation = common.connect().call("page.invite", OpenPage(port), Invitation)
    if as_json:
        say_json(invitation)
    elif not no_browser and can_prompt() and _has_screen() and webbrowser.open(invitation.url):
        say(f"Opened {invitation.origin} in your browser.")
    else:
        say(invitation.url)
        note(f"Open it within {TICKET_SECONDS // 60} minutes. It signs one browser in.")


def _has_screen() -> bool:
    """With none, `webbrowser` would take the terminal for a browser that runs no scripts."""
    named = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return named or sys.platform == "darwin"
