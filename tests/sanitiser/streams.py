"""For each kind of streamed text: the event that carries a piece, and the one that ends it."""

import json
from typing import NamedTuple


class Stream(NamedTuple):
    dialect: str
    event: object
    path: tuple
    end: dict
    is_json: bool = False

    def sse(self, pieces, line_end="\n"):
        events = [*map(self.event, pieces), self.end]
        lines = (f"event: some{line_end}data: {json.dumps(each)}{line_end * 2}" for each in events)
        return "".join(lines).encode()

    def pieces(self, data):
        lines = [line[5:] for line in data.splitlines() if line.startswith(b"data:")]
        *events, end = map(json.loads, lines)
        assert end == self.end and data.count(b"event: some") >= len(lines)
        for event in events:
            for step in self.path:
                event = event[step]
            yield event


def _messages(kind, field, is_json=False):
    def event(piece):
        return {"type": "content_block_delta", "index": 1, "delta": {"type": kind, field: piece}}

    end = {"type": "content_block_stop", "index": 1}
    return Stream("messages", event, ("delta", field), end, is_json)


def _responses(kind, is_json=False):
    def event(piece):
        return {"type": f"response.{kind}.delta", "output_index": 0, "delta": piece}

    end = {"type": "response.output_item.done", "output_index": 0}
    return Stream("responses", event, ("delta",), end, is_json)


def _chat(delta, *path, is_json=False):
    def event(piece):
        return {"choices": [{"index": 0, "delta": delta(piece), "finish_reason": None}]}

    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    return Stream("chat", event, ("choices", 0, "delta", *path), end, is_json)


def _gemini(**marks):
    def event(piece):
        return {"candidates": [{"content": {"parts": [{"text": piece, **marks}]}}]}

    path = ("candidates", 0, "content", "parts", 0, "text")
    return Stream("gemini", event, path, {"candidates": [{"finishReason": "STOP"}]})


THINKING = _messages("thinking_delta", "thinking")
STREAMS = {
    "messages text": _messages("text_delta", "text"),
    "messages arguments": _messages("input_json_delta", "partial_json", is_json=True),
    "responses text": _responses("output_text"),
    "responses reasoning": _responses("reasoning_summary_text"),
    "responses free-form tool": _responses("custom_tool_call_input"),
    "responses arguments": _responses("function_call_arguments", is_json=True),
    "chat text": _chat(lambda piece: {"content": piece}, "content"),
    "chat reasoning": _chat(lambda piece: {"reasoning_content": piece}, "reasoning_content"),
    "chat arguments": _chat(
        lambda piece: {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]},
        *("tool_calls", 0, "function", "arguments"),
        is_json=True,
    ),
    "gemini text": _gemini(),
    "gemini thought": _gemini(thought=True),
}
