"""Replies as each API documents them. All report 100 uncached, 40 cached and 20 output tokens."""

import json
from typing import NamedTuple

TEXT = "The date parser is fixed. " * 4


class Sample(NamedTuple):
    api: str
    path: str
    model: str
    events: list[bytes]
    whole: dict


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


_messages_usage = {
    "input_tokens": 70,
    "cache_creation_input_tokens": 30,
    "cache_read_input_tokens": 40,
    "cache_creation": {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 10},
    "output_tokens": 1,
}
MESSAGES = Sample(
    "anthropic",
    "/v1/messages",
    "claude-sonnet-4-5",
    [
        event({"type": "message_start", "message": {"content": [], "usage": _messages_usage}}),
        event({"type": "content_block_delta", "delta": {"type": "text_delta", "text": TEXT}}),
        event({"type": "message_delta", "delta": {}, "usage": {"output_tokens": 20}}),
        event({"type": "message_stop"}),
    ],
    {
        "type": "message",
        "content": [{"type": "text", "text": TEXT}],
        "usage": _messages_usage | {"output_tokens": 20},
    },
)

_response = {
    "error": None,
    "output": [{"type": "message", "content": [{"type": "output_text", "text": TEXT}]}],
    "usage": {
        "input_tokens": 140,
        "input_tokens_details": {"cached_tokens": 40},
        "output_tokens": 20,
    },
}
RESPONSES = Sample(
    "openai",
    "/v1/responses",
    "gpt-5",
    [
        event({"type": "response.created", "response": {"usage": None, "service_tier": "auto"}}),
        event({"type": "response.output_text.delta", "delta": TEXT}),
        event({"type": "response.completed", "response": _response}),
    ],
    _response,
)

_chat_usage = {
    "prompt_tokens": 140,
    "prompt_tokens_details": {"cached_tokens": 40},
    "completion_tokens": 20,
}
CHAT = Sample(
    "openai",
    "/v1/chat/completions",
    "gpt-5",
    [
        event({"choices": [{"delta": {"role": "assistant"}}], "usage": None}),
        event({"choices": [{"delta": {"content": TEXT}}], "usage": None}),
        event({"choices": [], "usage": _chat_usage}),
        b"data: [DONE]\n\n",
    ],
    {"choices": [{"message": {"content": TEXT}}], "usage": _chat_usage},
)

# Each event repeats the counts so far. The prompt's includes the cache, and thoughts are apart.
_gemini_input = {"promptTokenCount": 130, "cachedContentTokenCount": 40}
_gemini_usage = _gemini_input | {
    "toolUsePromptTokenCount": 10,
    "candidatesTokenCount": 8,
    "thoughtsTokenCount": 12,
    "totalTokenCount": 160,
}
_candidate = {"content": {"role": "model", "parts": [{"text": TEXT}]}}
_generated = {"candidates": [_candidate | {"finishReason": "STOP"}], "usageMetadata": _gemini_usage}
GEMINI = Sample(
    "gemini",
    "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse",
    "gemini-2.5-pro",
    [event({"candidates": [_candidate], "usageMetadata": _gemini_input}), event(_generated)],
    _generated,
)

# Those whose requests name the model in the body, and whose streams mark their last event.
SAMPLES = {"messages": MESSAGES, "responses": RESPONSES, "chat": CHAT}
