"""OTLP's binary encoding, by the official protobuf definitions."""

import contextlib
from collections.abc import Iterable, Mapping
from datetime import datetime

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2 as trace

from orchestrata.export.traces.spans import RESOURCE, SCOPE, Span

CONTENT_TYPE = "application/x-protobuf"


def request_of(spans: Iterable[Span]) -> bytes:
    request = service.ExportTraceServiceRequest()
    group = request.resource_spans.add(resource={"attributes": _attributes(RESOURCE)})
    group.scope_spans.add(scope=SCOPE, spans=map(_span, spans))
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


def _span(span: Span) -> trace.Span:
    return trace.Span(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_id),
        name=span.name,
        kind=trace.Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=_nanoseconds(span.start),
        end_time_unix_nano=_nanoseconds(span.end),
        attributes=_attributes(span.attributes),
        status=trace.Status(code=trace.Status.StatusCode.Value(span.status), message=span.problem),
    )


def _nanoseconds(stamp: str) -> int:
    return round(datetime.fromisoformat(stamp).timestamp() * 1000) * 1_000_000


def _attributes(attributes: Mapping[str, str | bool | int | float]) -> list[KeyValue]:
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items()]


def _value(value: str | bool | int | float) -> AnyValue:
    match value:
        case str():
            return AnyValue(string_value=value)
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case _:
            return AnyValue(double_value=value)
