"""What passes the model gateway, each way."""

import asyncio
import contextlib
from types import SimpleNamespace

import msgspec

from orchestrata.models import failures, trouble
from orchestrata.models.endpoints import Endpoint, Refused
from orchestrata.models.meter import Meter
from orchestrata.models.rates import CEILING
from orchestrata.models.replies import READERS
from orchestrata.models.request import read_request
from targets import lines


def _metered(dialect, streamed, *chunks):
    meter = Meter(dialect)
    meter.streamed = streamed
    for chunk in chunks:
        meter.feed(chunk)
    meter.finish()
    return meter.count(1000, 1)[0], meter.tally.error


def usage(_):
    """No count is negative, and none depends on where the stream was split."""

    def target(data):
        errors = [failures.error_in(data)]
        for dialect in READERS:
            tokens, error = _metered(dialect, streamed := data.startswith(b"data"), data)
            half = len(data) // 2
            assert tokens == _metered(dialect, streamed, data[:half], data[half:])[0]
            assert min(msgspec.structs.astuple(tokens)) >= 0 <= CEILING.usd(tokens)
            errors += [error] if error else []
        for error in errors[:2]:
            failures.rejects_key(error)
            failures.describe(SimpleNamespace(key="a-key", provider="p"), "failed", error)
            for status in (trouble.status_of(error), 429):
                trouble.classify(status, {}, error, "", 1.8e9)

    counts = {"input_tokens": 9, "output_tokens": 2, "cache_read_input_tokens": 3}
    counts |= {"cache_creation": {"ephemeral_1h_input_tokens": 1}}
    cached = {"cached_tokens": 4, "cache_write_tokens": 1}
    gemini = {"promptTokenCount": 9, "cachedContentTokenCount": 4, "candidatesTokenCount": 2}
    headers = {
        "Retry-After": "Wed, 21 Oct 2037 07:28:00 GMT",
        "x-ratelimit-remaining-tokens": "0",
        "x-ratelimit-reset-tokens": "2037-01-01T00:00:00Z",
    }
    events = [
        {"type": "message_start", "message": {"usage": counts}},
        {"delta": {"text": "Hi"}, "usage": {"iterations": [counts | {"type": "compaction"}]}},
        {
            "type": "response.completed",
            "response": {"usage": counts | {"input_tokens_details": cached}},
        },
        {"choices": [{"delta": "Hi"}], "usage": {"prompt_tokens": 9, "completion_tokens": 2}},
        {"candidates": [{"content": "Hi", "finishReason": "STOP"}], "usageMetadata": gemini},
        {
            "error": {
                "code": 429,
                "message": "Try again in 1m2.5s",
                "details": [{"retryDelay": "3s"}],
            }
        },
        {"error": {"message": "regain access on 2037-01-01", "metadata": {"headers": headers}}},
    ]
    return target, [start + lines(event) for event in events for start in (b"", b"data: ")]


def model_request(_):
    """What has been rewritten once needs no more rewriting."""
    run = asyncio.Runner().run

    def read(data, dialect):
        async def chunks():
            yield data

        endpoint = Endpoint("/", dialect, model="m" if dialect == "gemini" else None)
        return read_request(SimpleNamespace(content=SimpleNamespace(iter_any=chunks)), endpoint)

    async def target(data):
        for dialect in READERS:
            with contextlib.suppress(Refused):
                request = await read(data, dialect)
                assert request.most_tokens().output > 0
                assert (await read(request.body, dialect)).body == request.body

    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    tools = [{"type": "web_search"}, {"type": "function", "name": "f"}, {"googleSearch": {}}]
    common = {"model": "m", "stream": True, "tools": tools, "tool_choice": {"type": "web_search"}}
    bodies = [
        {"max_tokens": 9, "messages": [{"role": "user", "content": [image]}], "mcp_servers": []},
        {"input": [{"content": [{"type": "input_file", "file_url": "https://example.com"}]}]},
        {"contents": [{"parts": [{"fileData": {"fileUri": "x"}}]}], "generationConfig": {"n": 2}},
    ]
    return lambda data: run(target(data)), [lines(common | body) for body in bodies]
