"""OTLP's binary encoding, by the official protobuf definitions."""

import contextlib
from collections.abc import Iterable
from datetime import datetime

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2 as trace

from orchestrata.export.traces.spans import RESOURCE, SCOPE, Attributes, Span

CONTENT_TYPE = "application/x-protobuf"

_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def request_of(spans: Iterable[Span]) -> bytes:
    request = service.ExportTraceServiceRequest()
    group = request.resource_spans.add()
    _add_attributes(group.resource, RESOURCE)
    scoped = group.scope_spans.add(scope=SCOPE)
    for span in spans:
        _add_span(scoped, span)
    return request.SerializeToString()


def rejection_in(body: bytes) -> tuple[int, str] | None:
    """How many spans were rejected, and why or a warning. None if the body is no OTLP reply."""
    with contextlib.suppress(DecodeError):
        partial = service.ExportTraceServiceResponse.FromString(body).partial_success
        return partial.rejected_spans, partial.error_message
    return None


def message_in(body: bytes) -> str:
    """That of a `google.rpc.Status`, whose first two fields are laid out as this message's are."""
    with contextlib.suppress(DecodeError):
        return service.ExportTracePartialSuccess.FromString(body).error_message
    return ""


def _add_span(scoped: trace.ScopeSpans, span: Span) -> None:
    added = scoped.spans.add(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_id),
        name=span.name,
        kind=trace.Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=_nanoseconds(span.start),
        end_time_unix_nano=_nanoseconds(span.end),
        status=trace.Status(code=trace.Status.StatusCode.Value(span.status), message=span.problem),
    )
    _add_attributes(added, span.attributes)


def _nanoseconds(stamp: str) -> int:
    return round(datetime.fromisoformat(stamp).timestamp() * 1000) * 1_000_000


def _add_attributes(holder: Resource | trace.Span, attributes: Attributes) -> None:
    """In place, as a message that is made apart is copied."""
    add = holder.attributes.add
    for key, value in attributes.items():
        setattr(add(key=key).value, _FIELDS[type(value)], value)
