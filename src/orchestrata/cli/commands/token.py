import click

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.domain.remote import Minted, NewToken, OneToken, Token
from orchestrata.domain.requests import Params

_SCOPES = {"read": "read-only", "full": "full"}


@click.group()
def token() -> None:
    """Manage the tokens that the WebSocket and gRPC listeners ask for."""


@token.command()
@click.argument("name")
@click.option("--full", is_flag=True, help="Let it start, answer and land tasks, not just read.")
@click.option("--days", metavar="N", type=click.IntRange(1, 3650), help="Let it expire.")
@common.json_option
def create(name: str, full: bool, days: int | None, as_json: bool) -> None:
    """Print a new token, which is read-only unless --full. It is shown only this once."""
    wanted = NewToken(name, "full" if full else "read", days)
    minted = common.connect().call("token.create", wanted, Minted)
    if as_json:
        say_json(minted)
        return
    note(f"The {_SCOPES[minted.scope]} token {minted.name} is shown only this once:")
    say(minted.token)


@token.command("list")
@common.json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens that are valid."""
    tokens = common.connect().call("token.list", Params(), list[Token])
    if as_json:
        say_json(tokens)
    elif tokens:
        rows = [
            (t.name, _SCOPES[t.scope], t.created[:10], (t.expires or "never")[:10]) for t in tokens
        ]
        say_table([("NAME", "SCOPE", "CREATED", "EXPIRES"), *rows])
    else:
        note("There are no tokens. `orchestrata token create NAME` makes one.")


@token.command()
@click.argument("name")
@common.json_option
def revoke(name: str, as_json: bool) -> None:
    """End a token, and close its connections."""
    revoked = common.connect().call("token.revoke", OneToken(name), Token)
    if as_json:
        say_json(revoked)
    else:
        say(f"The token {revoked.name} is revoked.")
