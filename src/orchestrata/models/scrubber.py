"""Keeps a provider's key out of what that provider sends back."""

import functools

from orchestrata.redaction.redactor import MARKER, secret_forms

_forms_of = functools.lru_cache(32)(secret_forms)


class Scrubber:
    """Removes one key from a text, or from a stream wherever that is split."""

    def __init__(self, key: str | None) -> None:
        self._forms = _forms_of(key or "")
        self._held_back = b""

    def clean(self, text: str) -> str:
        return self._replace(text.encode(errors="replace")).decode()

    def feed(self, chunk: bytes) -> bytes:
        """What can be passed on now: all but an ending that may be the start of the key."""
        data = self._replace(self._held_back + chunk)
        cut = min((_start_of_prefix(data, form) for form in self._forms), default=len(data))
        self._held_back = data[cut:]
        return data[:cut]

    def flush(self) -> bytes:
        rest, self._held_back = self._held_back, b""
        return rest

    def _replace(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, MARKER.encode())
        return data


def _start_of_prefix(data: bytes, form: bytes) -> int:
    start = max(0, len(data) - len(form))
    while (start := data.find(form[0], start)) >= 0:
        if form.startswith(data[start:]):
            return start
        start += 1
    return len(data)
