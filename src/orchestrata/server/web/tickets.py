"""One-use tickets. The page's address has one and no token, as process lists would show that."""

import asyncio
import contextlib
import functools
import secrets
import time

from msgspec import Struct

from orchestrata.domain.errors import Forbidden, UsageError
from orchestrata.domain.page import TICKET_SECONDS, TOKEN_DAYS, SignedIn
from orchestrata.domain.records import Session
from orchestrata.domain.remote import NewToken
from orchestrata.kernel.services import Services
from orchestrata.ledger.stamps import new_id
from orchestrata.server.network.tokens import Tokens, tokens_of


class _Ticket(Struct):
    """`token_name` is that of the token which was made for it."""

    session: Session | None
    expires: float
    is_used: bool = False
    token_name: str | None = None


class Tickets:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._issued: dict[str, _Ticket] = {}
        self._redeeming = asyncio.Lock()

    def issue(self, session: Session | None) -> str:
        secret = secrets.token_hex(16)
        self._issued = self._valid() | {secret: _Ticket(session, time.time() + TICKET_SECONDS)}
        return secret

    async def redeem(self, secret: str, held: str) -> SignedIn:
        """A browser that holds a good token keeps it.

        If a ticket comes back in another browser, the first may be a thief's and loses its token.
        """
        async with self._redeeming:
            ticket, holder = self._valid().get(secret), self._tokens.holder_of(held)
            is_fresh = ticket is not None and not ticket.is_used
            if ticket:
                ticket.is_used = True
                if ticket.token_name and not (holder and holder.name == ticket.token_name):
                    with contextlib.suppress(UsageError):
                        await self._tokens.revoke(ticket.token_name)
            if holder:
                return SignedIn(held, ticket.session if ticket else None)
            if not (ticket and is_fresh):
                raise Forbidden("That address has been used, or is too old.")
            ticket.token_name = new_id("page")
            token = self._tokens.lend(NewToken(ticket.token_name, "full", TOKEN_DAYS))
            return SignedIn(token, ticket.session)

    def sign_all_out(self) -> None:
        """For when the listener stops: a browser would send its token to the port's next owner."""
        self._issued = {}
        self._tokens.recall()

    def _valid(self) -> dict[str, _Ticket]:
        return {secret: each for secret, each in self._issued.items() if time.time() < each.expires}


@functools.cache
def tickets_of(services: Services) -> Tickets:
    return Tickets(tokens_of(services))
