"""Opening the web page."""

from msgspec import Struct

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
    """`project_root` is where `orchestrata web` was run."""

    token: str
    project_root: str | None
