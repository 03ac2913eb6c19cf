"""Whatever the fleet puts in Redis is encrypted, signed and dated: `VERSION KEY_ID BASE64`."""

import base64
import functools
import hashlib
import hmac
import os
import time
from typing import Any, NamedTuple

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from orchestrata import __version__
from orchestrata.domain.text import one_line, printable

# The least time for which a message is good, and so how far two machines' clocks may differ.
LIFE_SECONDS = 300
MAX_LETTER_CHARS = 64 * 1024

_NONCE_BYTES = 12


class Dropped(Exception):
    """A message cannot be used. The text ends the sentence "It ..."."""


class _Dated(msgspec.Struct):
    expires: float
    body: msgspec.Raw


class Key:
    """`id` tells it from other keys, and gives nothing of it away."""

    def __init__(self, material: bytes, id: str | None = None) -> None:
        self._material = material
        self._cipher = AESGCM(self.derive(b"cipher"))
        self.id = id or self.derive(b"id").hex()[:16]

    def derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self._material, purpose, "sha256")

    def seal(self, body: object, life_seconds: float = 0) -> str:
        plain = msgspec.json.encode(
            {"expires": time.time() + LIFE_SECONDS + life_seconds, "body": body}
        )
        nonce, heading = os.urandom(_NONCE_BYTES), f"{__version__} {self.id}"
        sealed = nonce + self._cipher.encrypt(nonce, plain, heading.encode())
        return f"{heading} {base64.b64encode(sealed).decode()}"

    def open(self, text: object, shape: Any, most_chars: int = MAX_LETTER_CHARS) -> Any:
        """Raises `Dropped`."""
        if isinstance(text, str) and len(text) > most_chars:
            raise Dropped(f"is larger than {most_chars // 1024:,} KiB")
        if not isinstance(text, str) or len(words := text.split(" ")) != 3:
            raise Dropped("is not signed")
        if words[0] != __version__:
            theirs = printable(one_line(words[0], 32))
            raise Dropped(f"comes from Orchestrata {theirs}, and this machine has {__version__}")
        if words[1] != self.id:
            raise Dropped("is signed with another `fleet.secret`")
        try:
            sealed, heading = base64.b64decode(words[2]), " ".join(words[:2]).encode()
            plain = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], heading)
        except (InvalidTag, ValueError):
            raise Dropped("has a false signature") from None
        dated = decoded(plain, _Dated)
        if dated.expires < time.time():
            raise Dropped("has expired, or else the machines' clocks differ by minutes")
        return decoded(dated.body, shape)


def decoded(data: bytes | msgspec.Raw, shape: Any) -> Any:
    try:
        return _decoder(shape).decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Dropped(f"is malformed ({printable(one_line(str(error), 200))})") from None


@functools.cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def key_id_in(text: object) -> str:
    words = text[:100].split(" ", 2) if isinstance(text, str) else []
    return words[1] if len(words) == 3 else ""


@functools.lru_cache(maxsize=8)
def fleet_key(secret: str) -> Key:
    """Slow on purpose: whoever can read Redis could try guesses against it."""
    return Key(hashlib.scrypt(os.fsencode(secret), salt=b"orchestrata fleet", n=2**14, r=8, p=1))


class Keys(NamedTuple):
    """One run's, for each direction. They share an `id`."""

    to_worker: Key
    to_coordinator: Key


class Half:
    """One side of the key exchange for a run. No third machine can work out the result."""

    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw()

    def joined(self, theirs: bytes, fleet: Key, fence: str) -> Keys:
        """`fence` names the attempt, so that nothing said in one can count in another."""
        try:
            shared = self._private.exchange(X25519PublicKey.from_public_bytes(theirs))
        except ValueError:
            raise Dropped("holds no usable key") from None
        run = Key(fleet.derive(b"run" + shared + fence.encode()))
        return Keys(Key(run.derive(b"down"), run.id), Key(run.derive(b"up"), run.id))
