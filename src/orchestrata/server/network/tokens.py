"""The tokens that the listeners accept. Only their digests are stored."""

import asyncio
import functools
import hashlib
import logging
import re
import secrets
import time
from datetime import datetime

import msgspec

from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import Forbidden, UsageError
from orchestrata.domain.remote import Minted, NewToken, Token
from orchestrata.domain.threads import off_loop, wait_at_most
from orchestrata.kernel.services import Services
from orchestrata.ledger.stamps import now, stamp_of
from orchestrata.server.loopback import bearer_in

_NAME = r"[A-Za-z0-9][\w.-]{0,63}"
_EXPIRY_POLL_SECONDS = 60

log = logging.getLogger(__name__)


def unauthorised() -> Forbidden:
    return Forbidden(
        "The token is missing, wrong, revoked or expired.",
        "Make one with `orchestrata token create`.",
    )


class Tokens:
    def __init__(self, services: Services) -> None:
        self._file = services.state / "tokens.json"
        self._changing = asyncio.Lock()
        self._changed = asyncio.Event()
        self._by_digest: dict[str, Token] = {}
        self._lent: dict[str, Token] = {}
        try:
            self._by_digest = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Token])
        except FileNotFoundError:
            pass
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            log.warning("No token is accepted, as %s cannot be read: %s", self._file, error)

    def listed(self) -> list[Token]:
        return list(self._valid().values())

    def holder_of(self, secret: str) -> Token | None:
        return self._valid().get(_digest(secret))

    def bearer_of(self, authorization: str) -> Token | None:
        return self.holder_of(bearer_in(authorization))

    async def ended(self, token: Token) -> None:
        """Returns once it is revoked or has expired."""
        while token in self.listed():
            await wait_at_most(self._changed, _next_look(token))

    async def create(self, wanted: NewToken) -> Minted:
        if not re.fullmatch(_NAME, wanted.name, re.ASCII):
            raise UsageError(
                f"{wanted.name[:80]!r} cannot name a token.",
                "Use up to 64 letters, digits, dots, dashes and underscores.",
            )
        secret, token = _minted(wanted)
        async with self._changing:
            if any(each.name == token.name for each in self.listed()):
                raise UsageError(
                    f"There is already a token named {token.name}.",
                    "Revoke it, or choose another name.",
                )
            await self._save(self._valid() | {_digest(secret): token})
        return Minted(**msgspec.structs.asdict(token), token=secret)

    def lend(self, wanted: NewToken) -> str:
        """A token that is never stored, and so ends with `recall` or with the daemon."""
        secret, token = _minted(wanted)
        self._lent[_digest(secret)] = token
        return secret

    def recall(self) -> None:
        self._lent = {}
        self._tell()

    async def revoke(self, name: str) -> Token:
        async with self._changing:
            kept = self._valid()
            for digest, token in kept.items():
                if token.name == name:
                    del kept[digest]
                    await self._save(kept)
                    return token
        raise UsageError(f"No token is named {name!r}.", "`orchestrata token list` shows them.")

    def _valid(self) -> dict[str, Token]:
        moment, every = now(), self._by_digest | self._lent
        return {d: t for d, t in every.items() if not t.expires or moment < t.expires}

    async def _save(self, tokens: dict[str, Token]) -> None:
        stored = {d: t for d, t in tokens.items() if d not in self._lent}
        self._lent = {d: t for d, t in tokens.items() if d in self._lent}
        await off_loop(write_private, self._file, msgspec.json.encode(stored))
        self._by_digest = stored
        self._tell()

    def _tell(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()


def _minted(wanted: NewToken) -> tuple[str, Token]:
    """A new secret and its record. The redactor recognises the prefix."""
    expires = stamp_of(time.time() + wanted.days * 86_400) if wanted.days else None
    return f"orc_{secrets.token_hex(24)}", Token(wanted.name, wanted.scope, now(), expires)


def _next_look(token: Token) -> float | None:
    """Seconds until its expiry is checked again. The loop's clock stops during a suspend."""
    if not token.expires:
        return None
    left = datetime.fromisoformat(token.expires).timestamp() - time.time()
    return min(left, _EXPIRY_POLL_SECONDS)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@functools.cache
def tokens_of(services: Services) -> Tokens:
    return Tokens(services)
