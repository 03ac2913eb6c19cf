import os
from importlib import resources
from typing import Any

import click
import msgspec

from orchestrata.cli import common
from orchestrata.cli.output import note, say, say_json, say_table
from orchestrata.domain.errors import UsageError
from orchestrata.domain.remote import (
    DEFAULT_PORTS,
    Listen,
    ListenerStatus,
    StopListening,
    Token,
    Transport,
)
from orchestrata.domain.requests import Params

_TRANSPORTS = click.Choice(list(DEFAULT_PORTS))
_PEM = click.Path(exists=True, dir_okay=False)


@click.group()
def rpc() -> None:
    """Let other programs call the daemon, by WebSocket or gRPC."""


@rpc.command()
@click.argument("transport", type=_TRANSPORTS, default="websocket")
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    help="By default the last one used, or at first 8765 for WebSocket and 50053 for gRPC."
    " 0 is any free one.",
)
@click.option(
    "--host", metavar="ADDRESS", default="127.0.0.1", help="Any but loopback needs --cert."
)
@click.option("--cert", type=_PEM, help="A PEM certificate, which turns TLS on.")
@click.option("--key", type=_PEM, help="The certificate's key.")
@click.option(
    "--origin", metavar="URL", multiple=True, help="A site whose pages may connect. Repeatable."
)
@common.json_option
def start(
    transport: Transport,
    port: int | None,
    host: str,
    cert: str | None,
    key: str | None,
    origin: tuple[str, ...],
    as_json: bool,
) -> None:
    """Turn a listener on: by default, the WebSocket.

    It stays on, in every later daemon too, until `rpc stop`.
    """
    cert, key = (file and os.path.abspath(file) for file in (cert, key))
    client, wanted = common.connect(), Listen(transport, port, host, cert, key, origin)
    listener = client.call("listener.start", wanted, ListenerStatus)
    if as_json:
        say_json(listener)
        return
    say(f"Listening at {listener.url}")
    if not client.call("token.list", Params(), list[Token]):
        note("A caller needs a token: `orchestrata token create NAME` makes one.")


@rpc.command()
@common.json_option
def status(as_json: bool) -> None:
    """Show which listeners are on, and where."""
    _show(common.connect().call("listener.list", Params(), list[ListenerStatus]), as_json)


@rpc.command()
@click.argument("transport", type=_TRANSPORTS, required=False)
@common.json_option
def stop(transport: Transport | None, as_json: bool) -> None:
    """Turn a listener off: by default, both."""
    wanted = StopListening(transport)
    _show(common.connect().call("listener.stop", wanted, list[ListenerStatus]), as_json)


@rpc.command()
@click.argument("method")
@click.argument("params", default="{}")
@common.json_option
def call(method: str, params: str, as_json: bool) -> None:
    """Call any method from here, and print its result as JSON.

    PARAMS is a JSON object, or `-` to read one from stdin.
    """
    try:
        arguments = msgspec.json.decode(common.text_of(params), type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"PARAMS cannot be read: {error}.", 'Give a JSON object, such as {"limit": 5}.'
        ) from None
    if method == "events.subscribe":
        raise UsageError("A subscription has no end.", "Use `orchestrata watch --json`.")
    _print(common.connect().call(method, arguments, msgspec.Raw), as_json)


@rpc.command()
@common.json_option
def schema(as_json: bool) -> None:
    """Print the JSON Schemas of every method and event."""
    _print(common.connect().call("schema.get", Params(), msgspec.Raw), as_json)


@rpc.command()
@common.json_option
def proto(as_json: bool) -> None:
    """Print the gRPC service's .proto file."""
    text = (resources.files("orchestrata") / "server/network/orchestrata.proto").read_text()
    if as_json:
        say_json({"proto": text})
    else:
        say(text.rstrip())


def _print(json: msgspec.Raw, as_json: bool) -> None:
    if as_json:
        say_json(json)
    else:
        say(msgspec.json.format(json).decode())


def _show(listeners: list[ListenerStatus], as_json: bool) -> None:
    if as_json:
        say_json(listeners)
    else:
        say_table([(e.transport, e.problem or (e.url if e.on else "off")) for e in listeners])
