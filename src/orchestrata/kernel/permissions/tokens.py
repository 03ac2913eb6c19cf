"""The token that a run holds: who started it all, and each hop of delegation since.

A hop is signed together with the signature before it, and can only narrow that hop.
"""

import base64
import hmac
import itertools
import os

import msgspec
from msgspec import Struct

from orchestrata.config.settings import Limits
from orchestrata.domain.errors import OrchestrataError


class BadToken(OrchestrataError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"The run's token {problem}.")


class Hop(Struct, frozen=True):
    """An empty `allow` means every path. `expires` is on the clock of the first hop's run."""

    task: str
    agent: str
    tools: tuple[str, ...]
    allow: tuple[str, ...]
    limits: Limits
    expires: float

    def widens(self, parent: "Hop") -> bool:
        return (
            not set(self.tools) <= set(parent.tools)
            or (bool(parent.allow) and not self.allow)
            or self.limits.tokens > parent.limits.tokens
            or self.limits.usd > parent.limits.usd
            or self.expires > parent.expires
        )


class Token(Struct, frozen=True):
    """`run` is the run that the first hop was minted for."""

    user: str
    role: str
    run: str
    hops: tuple[Hop, ...]


_HOP = msgspec.json.Decoder(Hop, strict=False)


class Signer:
    """No run outlives the daemon, so the key is never stored."""

    def __init__(self) -> None:
        self._key = os.urandom(32)

    def sign(self, token: Token) -> str:
        origin = token.user, token.role, token.run
        links = [base64.urlsafe_b64encode(msgspec.json.encode(x)) for x in (origin, *token.hops)]
        return b".".join([*links, self._signature(links)]).decode()

    def verify(self, text: str, task_id: str) -> Token:
        """Raises `BadToken` unless we signed it, for this task, and no hop widens the last."""
        *links, signature = text.encode(errors="backslashreplace").split(b".")
        if not links or not hmac.compare_digest(self._signature(links), signature):
            raise BadToken("is forged, or comes from a daemon that has ended")
        origin, *hops = map(base64.urlsafe_b64decode, links)
        user, role, run = msgspec.json.decode(origin)
        token = Token(user, role, run, tuple(map(_HOP.decode, hops)))
        if not token.hops or token.hops[-1].task != task_id:
            raise BadToken("is another task's")
        if any(child.widens(parent) for parent, child in itertools.pairwise(token.hops)):
            raise BadToken("grants more than its parent's")
        return token

    def _signature(self, links: list[bytes]) -> bytes:
        chained = b""
        for link in links:
            chained = hmac.digest(self._key, chained + link, "sha256")
        return chained.hex().encode()
