"""A span, and the flat JSON line that HALO reads."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct

from orchestrata import __version__

Kind = Literal["AGENT", "LLM", "TOOL", "GUARDRAIL", "CHAIN"]
Attributes = dict[str, str | bool | int | float]

RESOURCE: Attributes = {"service.name": "orchestrata", "service.version": __version__}
SCOPE = {"name": "orchestrata", "version": __version__}

_STATUSES = {True: "STATUS_CODE_OK", False: "STATUS_CODE_ERROR", None: "STATUS_CODE_UNSET"}


class Span(Struct, kw_only=True):
    """Times are the ledger's stamps. `ok` is None if there was no outcome."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: str
    end: str
    attributes: Attributes
    ok: bool | None = True
    problem: str = ""

    @property
    def status(self) -> str:
        return _STATUSES[self.ok]


def trace_id_of(run_id: str) -> str:
    return hashlib.blake2b(run_id.encode(), digest_size=16).hexdigest()


def span_id_of(run_id: str, seq: int) -> str:
    """From the event that opened it, or 0 for the root. So every export gives the same ids."""
    return hashlib.blake2b(f"{run_id}/{seq}".encode(), digest_size=8).hexdigest()


def json_line(span: Span) -> bytes:
    flat = {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_id,
        "name": span.name,
        "kind": "SPAN_KIND_INTERNAL",
        "start_time": span.start,
        "end_time": span.end,
        "status": {"code": span.status, "message": span.problem},
        "resource": {"attributes": RESOURCE},
        "scope": SCOPE,
        "attributes": span.attributes,
    }
    return msgspec.json.encode(flat) + b"\n"
