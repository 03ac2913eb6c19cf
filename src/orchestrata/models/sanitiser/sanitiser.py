"""One grant's sanitiser: what its requests held, and so what its replies may have back."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from orchestrata.models.sanitiser.fields import Change, Place, label_for, with_texts
from orchestrata.models.sanitiser.finding import Finder, Found, TooManyValues
from orchestrata.models.sanitiser.placeholders import Restorer, placeholder

MAX_VALUES = 20_000
MAX_VALUE_CHARS = 4 * 1024**2

_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:\s*)?')


class Sanitiser:
    """With `shared`, several clients use the grant, and a reply gets only its request's values."""

    def __init__(self, key: Callable[[], bytes], finder: Finder, *, shared: bool = False) -> None:
        self._key = key
        self._shared = shared
        self._finder = finder
        self._values: dict[str, str] = {}

    def hide(self, request: Any) -> tuple[Any, Restorer]:
        """A sanitised copy, and what restores the reply. It can be slow: call it in a thread."""
        texts: dict[tuple[str, Place], None] = {}

        def collect(text: str, place: Place) -> str:
            texts[text, place] = None
            return text

        with_texts(request, _also_within_json(collect))
        encoded = [(text.encode(errors="surrogatepass"), place) for text, place in texts]
        values: dict[str, str] = {}
        with self._finder.lock:
            found = self._finder.find(encoded)
            changed = {
                text: self._replace(data, spans, values)
                for text, (data, _), spans in zip(texts, encoded, found, strict=True)
                if spans
            }
            restorer = self._keep(values)
        if not changed:
            return request, restorer
        swap = _also_within_json(lambda text, place: changed.get((text, place), text))
        return with_texts(request, swap), restorer

    def _replace(self, data: bytes, spans: list[Found], values: dict[str, str]) -> str:
        pieces, position = [], 0
        for start, end, kind in spans:
            name = placeholder(self._key(), kind, data[start:end])
            values[name] = data[start:end].decode(errors="surrogatepass")
            if len(values) > MAX_VALUES:
                raise TooManyValues
            pieces += [data[position:start], name.encode()]
            position = end
        return b"".join([*pieces, data[position:]]).decode(errors="surrogatepass")

    def _keep(self, values: dict[str, str]) -> Restorer:
        """Earlier values stay while they fit: a signed or stored turn can still name them."""
        if not _fits(values):
            raise TooManyValues
        if not self._shared:
            together = self._values | values
            values = self._values = together if _fits(together) else values
        return Restorer(
            values, lambda name: self._finder.used(values[name].encode(errors="surrogatepass"))
        )


def _fits(values: dict[str, str]) -> bool:
    return len(values) <= MAX_VALUES and sum(map(len, values.values())) <= MAX_VALUE_CHARS


def _also_within_json(change: Change) -> Change:
    """Tool arguments are JSON in a string. Each string in that is changed where it stands."""

    def change_text(text: str, place: Place) -> str:
        if not (place.is_json and _is_json(text)):
            return change(text, place)
        label, value_at = "", -1

        def change_string(found: re.Match[str]) -> str:
            nonlocal label, value_at
            before = json.loads(found[1])
            after = change(before, place._replace(label=label if found.start() == value_at else ""))
            if found[2]:
                label, value_at = label_for(before), found.end()
            if after == before:
                return found[0]
            return json.dumps(after, ensure_ascii=False) + (found[2] or "")

        return _JSON_STRING.sub(change_string, text)

    return change_text


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True
