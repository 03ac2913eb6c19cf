"""What each API's replies say about usage and failure.

A reader takes one streamed event, or one whole unstreamed reply, and updates the tally.
"""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from orchestrata.models.endpoints import Dialect
from orchestrata.models.rates import MAX_TOKENS, Tokens

_Count = Annotated[int, Meta(ge=0, le=MAX_TOKENS)]


class Tally(Struct):
    """`final` is true once the provider has given its closing count; `ended` at its last event."""

    tokens: Tokens = Tokens()
    final: bool = False
    ended: bool = False
    generated_chars: int = 0
    tier: str | None = None
    error: Any = None


class _CacheCreation(Struct):
    ephemeral_1h_input_tokens: _Count | None = None


class _MessagesUsage(Struct):
    type: str | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    cache_read_input_tokens: _Count | None = None
    cache_creation_input_tokens: _Count | None = None
    cache_creation: _CacheCreation | None = None
    iterations: "list[_MessagesUsage] | None" = None
    speed: str | None = None


class _MessagesEvent(Struct):
    type: str = "message"
    message: "_MessagesEvent | None" = None
    usage: _MessagesUsage | None = None
    delta: Any = None
    content: Any = None
    error: Any = None


class _InputDetails(Struct):
    cached_tokens: _Count | None = None
    cache_write_tokens: _Count | None = None


class _ResponsesUsage(Struct):
    input_tokens: _Count
    output_tokens: _Count
    input_tokens_details: _InputDetails | None = None


class _ResponsesEvent(Struct):
    type: str = ""
    response: "_ResponsesEvent | None" = None
    usage: _ResponsesUsage | None = None
    service_tier: str | None = None
    delta: Any = None
    output: Any = None
    error: Any = None
    code: Any = None
    message: Any = None


class _ChatUsage(Struct):
    prompt_tokens: _Count
    completion_tokens: _Count
    total_tokens: _Count | None = None
    prompt_tokens_details: _InputDetails | None = None
    # Moonshot's and DeepSeek's own names for what was read from the cache.
    cached_tokens: _Count | None = None
    prompt_cache_hit_tokens: _Count | None = None

    @property
    def details(self) -> _InputDetails:
        given = self.prompt_tokens_details or _InputDetails()
        read = given.cached_tokens or self.cached_tokens or self.prompt_cache_hit_tokens
        return _InputDetails(read, given.cache_write_tokens)


class _ChatEvent(Struct):
    usage: _ChatUsage | None = None
    service_tier: str | None = None
    choices: Any = None
    error: Any = None


class _GeminiUsage(Struct, rename="camel"):
    prompt_token_count: _Count = 0
    cached_content_token_count: _Count = 0
    tool_use_prompt_token_count: _Count = 0
    candidates_token_count: _Count = 0
    thoughts_token_count: _Count = 0


class _GeminiCandidate(Struct, rename="camel"):
    content: Any = None
    finish_reason: str | None = None


class _GeminiEvent(Struct, rename="camel"):
    candidates: tuple[_GeminiCandidate, ...] = ()
    usage_metadata: _GeminiUsage | None = None
    prompt_feedback: dict[str, Any] | None = None
    error: Any = None


def _read_messages(data: bytes, tally: Tally) -> None:
    event = msgspec.json.decode(data, type=_MessagesEvent)
    tally.generated_chars += _text_length([event.delta, event.content])
    tally.error = event.error or tally.error
    tally.ended |= event.type == "message_stop"
    if usage := (event.message or event).usage:
        tally.tokens = _messages_tokens(usage, tally.tokens)
        tally.final = event.type != "message_start" and usage.output_tokens is not None
        tally.tier = usage.speed or tally.tier


def _messages_tokens(usage: _MessagesUsage, before: Tokens) -> Tokens:
    """Counts are running totals, and a later event may leave out those that have not changed."""
    # The top-level counts leave out compaction, and the attempts of models that declined.
    parts = usage.iterations or []
    fell_back = any(part.type == "fallback_message" for part in parts)
    apart = [p for p in parts if p.type == "compaction" or (fell_back and p.type == "message")]

    def total(count: Callable[[_MessagesUsage], int | None], earlier: int) -> int:
        return (count(usage) or earlier) + sum(count(part) or 0 for part in apart)

    written = total(
        lambda part: part.cache_creation_input_tokens, before.cache_write + before.cache_write_1h
    )
    for_an_hour = total(
        lambda part: (part.cache_creation or _CacheCreation()).ephemeral_1h_input_tokens,
        before.cache_write_1h,
    )
    return Tokens(
        input=total(lambda part: part.input_tokens, before.input),
        output=total(lambda part: part.output_tokens, before.output),
        cache_read=total(lambda part: part.cache_read_input_tokens, before.cache_read),
        cache_write=max(0, written - for_an_hour),
        cache_write_1h=for_an_hour,
    )


def _read_responses(data: bytes, tally: Tally) -> None:
    event = msgspec.json.decode(data, type=_ResponsesEvent)
    response = event.response or event
    tally.generated_chars += _text_length([event.delta, event.output])
    tally.error = response.error or tally.error
    if event.type in ("error", "response.failed"):
        tally.error = tally.error or {"code": event.code, "message": event.message or event.type}
    tally.ended |= event.type in ("response.completed", "response.incomplete", "response.failed")
    tally.tier = response.service_tier or tally.tier
    if usage := response.usage:
        _count_openai(tally, usage.input_tokens, usage.output_tokens, usage.input_tokens_details)


def _read_chat(data: bytes, tally: Tally) -> None:
    event = msgspec.json.decode(data, type=_ChatEvent)
    tally.generated_chars += _text_length(event.choices)
    tally.error = event.error or tally.error
    tally.tier = event.service_tier or tally.tier
    if usage := event.usage:
        # On this API, Google counts thoughts only in the total.
        output = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
        _count_openai(tally, usage.prompt_tokens, output, usage.details)


def _count_openai(tally: Tally, all_input: int, output: int, details: _InputDetails | None) -> None:
    """OpenAI's count of input includes what was read from the cache and written to it."""
    details = details or _InputDetails()
    read = min(details.cached_tokens or 0, all_input)
    written = min(details.cache_write_tokens or 0, all_input - read)
    tally.tokens = Tokens(all_input - read - written, output, read, written)
    tally.final = True


def _read_gemini(data: bytes, tally: Tally) -> None:
    """Counts are running totals. No event marks the end of a stream, which only closes."""
    event = msgspec.json.decode(data, type=_GeminiEvent)
    tally.generated_chars += _text_length([each.content for each in event.candidates])
    tally.error = event.error or tally.error
    if usage := event.usage_metadata:
        read = min(usage.cached_content_token_count, usage.prompt_token_count)
        uncached = usage.prompt_token_count - read + usage.tool_use_prompt_token_count
        output = usage.candidates_token_count + usage.thoughts_token_count
        tally.tokens = Tokens(uncached, output, read)
    blocked = "blockReason" in (event.prompt_feedback or {})
    tally.final |= blocked or any(each.finish_reason for each in event.candidates)


def _text_length(value: object) -> int:
    if isinstance(value, dict):
        return sum(_text_length(item) for name, item in value.items() if name != "type")
    if isinstance(value, list):
        return sum(map(_text_length, value))
    return len(value) if isinstance(value, str) else 0


READERS: dict[Dialect, Callable[[bytes, Tally], None]] = {
    "messages": _read_messages,
    "responses": _read_responses,
    "chat": _read_chat,
    "gemini": _read_gemini,
}
