"""Makes each grant's sanitiser. They share one key, which is kept so that placeholders last."""

import functools
import os
import secrets
import threading
from pathlib import Path

from orchestrata.config.private_files import write_private
from orchestrata.domain.places import home_folder
from orchestrata.models.grant import Grant
from orchestrata.models.sanitiser.finding import Finder
from orchestrata.models.sanitiser.sanitiser import Sanitiser
from orchestrata.redaction.redactor import Redactor

_KEY_BYTES = 32
_OWNERS_REMEMBERED = 16


class Sanitisers:
    """With no `state` folder, placeholders last only as long as this does."""

    def __init__(self, redactor: Redactor, state: Path | None) -> None:
        home = home_folder(os.environ)
        self._key_file = state / "sanitiser.key" if state else None
        self._key = b""
        self._reading = threading.Lock()
        # A task's next run, or its summariser, is sent what the model said in the last one.
        self._finder_of = functools.lru_cache(_OWNERS_REMEMBERED)(lambda _: Finder(redactor, home))

    def for_grant(self, grant: Grant) -> Sanitiser:
        return Sanitiser(self._read_key, self._finder_of(grant.owner), shared=grant.lasting)

    def _read_key(self) -> bytes:
        with self._reading:
            file = self._key_file
            key = self._key or (file.read_bytes() if file and file.exists() else b"")
            if len(key) != _KEY_BYTES:
                key = secrets.token_bytes(_KEY_BYTES)
                if file:
                    write_private(file, key)
            self._key = key
            return key
