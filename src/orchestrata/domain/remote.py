"""Calling the daemon from elsewhere: its listeners, their tokens, and subscriptions to events."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from orchestrata.domain.requests import Params

Transport = Literal["websocket", "grpc"]
Scope = Literal["read", "full"]
Port = Annotated[int, Meta(ge=0, le=65535)]
Seq = Annotated[int, Meta(ge=0, le=2**53)]

DEFAULT_PORTS: dict[Transport, int] = {"websocket": 8765, "grpc": 50053}
# Every method takes this parameter: the project or the session that the call is made in.
PLACE_PARAMETER = "place"
RPC_PATH = "/rpc"
# A browser cannot set a header on a WebSocket. It offers the first, and the second with its token.
SUBPROTOCOL, TOKEN_SUBPROTOCOL = "orchestrata.v1", "orchestrata.token."
# The code with which a WebSocket is closed if its token is wrong, revoked or expired.
CLOSE_UNAUTHORISED = 4401


class Listen(Params, frozen=True):
    """`port` is by default the last one used, and 0 is any. `cert` and `key` are PEM files.

    `origins` are the sites whose pages may connect, besides the listener's own.
    """

    transport: Transport = "websocket"
    port: Port | None = None
    host: str = "127.0.0.1"
    cert: str | None = None
    key: str | None = None
    origins: tuple[str, ...] = ()


class StopListening(Params, frozen=True):
    """With no `transport`, every listener stops."""

    transport: Transport | None = None


class ListenerStatus(Struct, frozen=True):
    """`problem` says why one that is on does not listen."""

    transport: Transport
    on: bool
    url: str
    origins: tuple[str, ...] = ()
    problem: str | None = None


class NewToken(Params, frozen=True):
    """With no `days`, it lasts until it is revoked."""

    name: str
    scope: Scope = "read"
    days: Annotated[int, Meta(ge=1, le=3650)] | None = None


class OneToken(Params, frozen=True):
    name: str


class Token(Struct, frozen=True):
    name: str
    scope: Scope
    created: str
    expires: str | None = None


class Minted(Token, frozen=True, kw_only=True):
    """`token` is the secret, which is never given again."""

    token: str


class Project(Struct, frozen=True):
    """Its `root`, or any of its `sessions`, serves as a call's `place`. So does a unique `name`."""

    name: str
    root: str
    sessions: dict[str, str]


class Subscribe(Params, frozen=True):
    """Every filter that is given must match. With no `after`, only new events are sent."""

    project: str | None = None
    session: str | None = None
    task: str | None = None
    kinds: tuple[str, ...] = ()
    after: Seq | None = None


class Subscribed(Struct, frozen=True):
    """Each matching event whose number is above `after` follows, once and in order."""

    subscription: int
    after: int


class Unsubscribe(Params, frozen=True):
    subscription: int
