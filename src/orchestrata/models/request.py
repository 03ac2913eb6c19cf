"""Turns the body that a harness sent into the one that its provider gets."""

from typing import Any

import msgspec
from msgspec import Struct

from orchestrata.models import web
from orchestrata.models.compaction.cut import tokens_in
from orchestrata.models.endpoints import Endpoint, Refused
from orchestrata.models.rates import Tokens
from orchestrata.models.withholding import withhold_gemini_network, withhold_network

MAX_REQUEST_BYTES = 32 * 1024**2
# Decoded, a body of tiny values takes dozens of times its size. Commas in text count too.
MAX_REQUEST_VALUES = 1_000_000
_MAX_MODEL_CHARS = 256
_TIER_FIELDS = {"messages": "speed", "gemini": "serviceTier"}
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
# The most that the vendors' models write in one call, and about the most that they read.
_UNSTATED_OUTPUT = 128_000
_LARGEST_INPUT = 1_050_000
_SAMPLE_BYTES = 4096
_TOO_LARGE = (
    f"The request is too large: the limits are {MAX_REQUEST_BYTES // 1024**2} MiB and "
    f"{MAX_REQUEST_VALUES:,} commas and opening brackets. Shorten the conversation."
)


class ModelRequest(Struct, frozen=True):
    """`tier` is the speed or service tier that was asked for, which can change the price."""

    model: str
    tier: str
    body: bytes
    streamed: bool = False
    max_output: int = _UNSTATED_OUTPUT

    def most_tokens(self) -> Tokens:
        """At the dearest rate: with nothing read from the cache, and all written to it."""
        step = len(self.body) // _SAMPLE_BYTES + 1
        read = min(tokens_in(self.body[::step]) * step, _LARGEST_INPUT)
        return Tokens(cache_write=read, output=self.max_output)


async def read_request(incoming: web.BaseRequest, endpoint: Endpoint) -> ModelRequest:
    data = await _read_body(incoming)
    try:
        return _rewrite(msgspec.json.decode(data, type=dict[str, Any]), endpoint)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(400, f"The request body is not a valid JSON object: {error}") from error


async def _read_body(incoming: web.BaseRequest) -> bytearray:
    """aiohttp has undone any compression, so the limits apply to the real size."""
    data = bytearray()
    try:
        async for chunk in incoming.content.iter_any():
            data += chunk
            if len(data) > MAX_REQUEST_BYTES:
                raise Refused(413, _TOO_LARGE)
    except web.RequestPayloadError as error:
        raise Refused(400, "The request body could not be decoded.") from error
    if len(data) > MAX_REQUEST_VALUES and sum(map(data.count, b",[{")) > MAX_REQUEST_VALUES:
        raise Refused(413, _TOO_LARGE)
    return data


def _rewrite(body: dict[str, Any], endpoint: Endpoint) -> ModelRequest:
    """The body is always encoded anew, so the provider cannot read it differently than we did."""
    dialect, model = endpoint.dialect, endpoint.model or body.get("model")
    if not isinstance(model, str) or not 0 < len(model) <= _MAX_MODEL_CHARS:
        raise Refused(400, "The request names no model.")
    if dialect == "gemini":
        body.pop("model", None)
        withhold_gemini_network(body)
    else:
        withhold_network(body)
    # A background response is answered at once and spends afterwards, out of our sight.
    body.pop("background", None)
    if dialect == "chat" and body.get("stream"):
        options = body.get("stream_options")
        options = options if isinstance(options, dict) else {}
        body["stream_options"] = options | {"include_usage": True}
    tier = body.get(_TIER_FIELDS.get(dialect, "service_tier"))
    return ModelRequest(
        model,
        tier if isinstance(tier, str) else "",
        msgspec.json.encode(body),
        streamed=bool(body.get("stream")) or ":stream" in endpoint.path,
        max_output=_max_output(body),
    )


def _max_output(body: dict[str, Any]) -> int:
    options = body.get("generationConfig")
    options = options if isinstance(options, dict) else body

    def stated(*names: str) -> int:
        values = (options.get(name) for name in names)
        return max((min(v, 2**30) for v in values if isinstance(v, int) and v > 0), default=0)

    return (stated(*_OUTPUT_FIELDS) or _UNSTATED_OUTPUT) * (stated("n", "candidateCount") or 1)
