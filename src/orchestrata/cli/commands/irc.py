import os

import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say_json
from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import some


@click.command()
@common.json_option
def irc(as_json: bool) -> None:
    """Take orders in an IRC channel, and post a digest there.

    It stays until you stop it. The `irc` section of your config.yaml names the server, the
    accounts that may give orders, and the projects that they may give them for.
    """
    import asyncio

    from orchestrata.cli.irc.bot import serve
    from orchestrata.config.load import load, user_file

    file = user_file(os.environ)
    settings = load(file, None, ()).settings.irc
    if settings is None or not settings.projects:
        raise UsageError(
            f"{file} names no {'`irc.projects`' if settings else 'IRC server'}.",
            "Add `irc: {server: HOST, accounts: [ACCOUNT], projects: [~/code/PROJECT]}`.",
        )

    def ready() -> None:
        if as_json:
            say_json({name: getattr(settings, name) for name in ("server", "channel", "nick")})
        givers = some(settings.accounts) or "nobody, as `irc.accounts` is empty"
        note(f"In {settings.channel} on {settings.server} as {settings.nick}.")
        note(f"Orders for {some(list(settings.projects))} are taken from {givers}.")

    asyncio.run(serve(settings, dict(os.environ), ready))
