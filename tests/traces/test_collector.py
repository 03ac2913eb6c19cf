"""What OTLP/HTTP asks of a client."""

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from orchestrata.config.traces import endpoint
from orchestrata.export.traces.collector import Collector, Refused
from orchestrata.export.traces.spans import Span, span_id_of, trace_id_of
from support import collector as fake
from support.collector import HANG_UP, PROTOBUF

WHEN = "2027-01-02T17:05:11.204Z"
SPANS = [
    Span(
        trace_id=trace_id_of("run"),
        span_id=span_id_of("run", number),
        parent_id="",
        name="span",
        start=WHEN,
        end=WHEN,
        attributes={},
    )
    for number in range(4)
]
# A `google.rpc.Status` with the code 3 and a message.
STATUS = b"\x08\x03\x12\x08bad data"


async def sent(*replies):
    warnings = []
    with fake.Collector() as server:
        server.replies = list(replies)
        target = endpoint(f"{server.url}/v1/traces", {}, {})
        async with Collector(target, lambda *_: None, warnings.append) as client:
            await client.send(SPANS)
    return server, (client.accepted, client.rejected), warnings


async def test_it_retries_and_waits_as_long_as_it_is_told():
    server, counts, _ = await sent((429, {"Retry-After": "1"}, b""), HANG_UP, (503, {}, b""))
    times = [request[0] for request in server.requests]
    assert (counts, len(times), len(server.spans)) == ((4, 0), 4, 4)
    assert times[1] - times[0] >= 0.99
    assert server.requests[0][1] == "/v1/traces"
    assert server.spans[0].start_time_unix_nano == 1_798_909_511_204_000_000


async def test_what_is_rejected_is_counted_and_never_sent_again():
    partial = ExportTraceServiceResponse(
        partial_success={"rejected_spans": 1, "error_message": "old"}
    )
    server, counts, [warning] = await sent((200, PROTOBUF, partial.SerializeToString()))
    assert (counts, len(server.requests)) == ((3, 1), 1)
    assert warning.endswith("rejected 1 of 4 spans: old")

    server, counts, [warning] = await sent((400, PROTOBUF, STATUS))
    assert (counts, len(server.requests)) == ((0, 4), 1)
    assert warning.endswith("bad data")


async def test_a_request_that_is_too_large_is_halved():
    server, counts, _ = await sent((413, {}, b""))
    assert counts == (4, 0)
    assert [len(request[3].scope_spans[0].spans) for request in server.requests] == [4, 2, 2]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((500, PROTOBUF, STATUS), "answered 500: bad data"),
        ((400, {"Content-Type": "text/plain"}, b"This port speaks TLS"), "answered 400"),
        ((302, {"Location": "/elsewhere"}, b""), "answered 302"),
        ((200, {"Content-Type": "text/html"}, b"<html>Sign in</html>"), "not answer in OTLP"),
    ],
)
async def test_any_other_answer_is_final_and_counts_nothing_as_sent(reply, words):
    with pytest.raises(Refused, match=words):
        await sent(reply)
