"""JSON Schemas of the table's methods and of the events, made from their types."""

import inspect
from typing import Any, get_type_hints

import msgspec

from orchestrata import __version__
from orchestrata.domain.events import PAYLOADS, Event
from orchestrata.domain.remote import PLACE_PARAMETER
from orchestrata.domain.requests import CODE_PARAMETER
from orchestrata.server.methods.table import TABLE

_OF_ANY_CALL = {
    PLACE_PARAMETER: {"type": "string", "description": "The project or session to call it in."},
    CODE_PARAMETER: {"type": "string", "description": "A code from the second factor."},
}


def document() -> dict[str, Any]:
    """As a schema, it describes an event. Those under `methods` share its `$defs`."""
    entries = sorted(TABLE.entries.items())
    results = {name: get_type_hints(entry.handler)["return"] for name, entry in entries}
    types = [Event[Any], *PAYLOADS.values(), *(e.schema for _, e in entries), *results.values()]
    schemas, definitions = msgspec.json.schema_components(types)
    schema_of = dict(zip(types, schemas, strict=True))

    def whole(kind: object) -> dict[str, Any]:
        return definitions[schema_of[kind]["$ref"].rpartition("/")[2]]  # type: ignore[no-any-return]

    def params(kind: object) -> dict[str, Any]:
        return whole(kind) | {"properties": whole(kind)["properties"] | _OF_ANY_CALL}

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **whole(Event[Any]),
        "title": "orchestrata.event/1",
        "oneOf": [
            {"properties": {"kind": {"const": kind}, "payload": schema_of[payload]}}
            for kind, payload in PAYLOADS.items()
        ],
        "version": __version__,
        "methods": {
            name: {
                "description": inspect.getdoc(entry.handler) or "",
                "token": TABLE.scopes.get(name),
                "params": params(entry.schema),
                "result": schema_of[results[name]],
            }
            for name, entry in entries
        },
        "$defs": definitions,
    }
