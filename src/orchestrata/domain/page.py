"""Opening the web page."""

from msgspec import Struct

from orchestrata.domain.records import Session
from orchestrata.domain.remote import Port
from orchestrata.domain.requests import Params

TICKET_SECONDS = 300
TOKEN_DAYS = 7


class OpenPage(Params, frozen=True):
    port: Port | None = None


class Invitation(Struct, frozen=True):
    """`url` signs one browser in, once, at `origin`."""

    origin: str
    url: str


class SignedIn(Struct, frozen=True):
    """`session` is where `orchestrata web` was run."""

    token: str
    session: Session | None
