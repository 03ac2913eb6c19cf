"""From the settings to all that a machine needs to join a fleet."""

import hashlib
import os
import socket
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.config.fleet_values import SECRET_CURE, fleet_variables
from orchestrata.config.private_files import write_private
from orchestrata.config.settings import Settings
from orchestrata.config.variables import variable_of
from orchestrata.domain.errors import UsageError
from orchestrata.fleet.connection import Address, address_of
from orchestrata.fleet.wire.sealing import Key, fleet_key
from orchestrata.kernel.agents.keys import MissingKey
from orchestrata.redaction.redactor import Redactor

_SHORTEST_SECRET = 8
_LONGEST_BEAT_SECONDS = 2


class Fleet(Struct, frozen=True):
    address: Address
    key: Key
    lease: float

    def inbox_for(self, state: Path) -> str:
        """The name of this process's list in Redis.

        It outlasts a restart, so that a new daemon can decline claims on the old one's runs.
        """
        if not (file := state / "fleet.id").exists():
            write_private(file, os.urandom(16).hex().encode())
        parts = (file.read_text(), socket.gethostname(), self.address.url, self.key.id, self.lease)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def beat_of(lease: float) -> float:
    """The time between two heartbeats."""
    return min(lease / 4, _LONGEST_BEAT_SECONDS)


def fleet_of(settings: Settings, env: Mapping[str, str], redactor: Redactor) -> Fleet:
    """It blocks. Raises a `UsageError` for what is missing."""
    if not (settings.redis.url and (secret := settings.fleet.secret)):
        raise UsageError(
            "A fleet needs `redis.url` and `fleet.secret` in your config.yaml.",
            f"For the secret: {SECRET_CURE[0].lower()}{SECRET_CURE[1:]}",
        )
    for name in fleet_variables(settings).values():
        if not env.get(name, "").strip():
            raise MissingKey(name, "The fleet")
    secret = env[variable].strip() if (variable := variable_of(secret)) else secret
    if len(secret) < _SHORTEST_SECRET:
        raise UsageError(f"`fleet.secret` has under {_SHORTEST_SECRET} characters.", SECRET_CURE)
    address = address_of(settings.redis, env)
    for each in (secret, address.password):
        redactor.add_secret(each)
    return Fleet(address, fleet_key(secret), settings.fleet.lease)
