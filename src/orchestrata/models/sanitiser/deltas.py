"""Where each dialect's streamed events carry a piece of a longer text, and where that ends."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from orchestrata.models.endpoints import Dialect

# The block, item or choice, and then which of its texts.
Channel = tuple[str, str]
Content = Literal["answer", "arguments", "other"]


class Delta(NamedTuple):
    holder: dict[str, Any]
    field: str
    channel: Channel
    content: Content


class End(NamedTuple):
    """With no `block`, the whole reply has ended."""

    block: str | None = None


Parts = Iterator[Delta | End]

_MESSAGES: dict[str, Content] = {"text": "answer", "partial_json": "arguments", "content": "other"}
_CHAT: dict[str, Content] = {
    "content": "answer",
    "refusal": "other",
    "reasoning": "other",
    "reasoning_content": "other",
}


def _messages(event: dict[str, Any]) -> Parts:
    block = str(event.get("index"))
    for holder in _objects(event.get("delta") or event.get("content_block")):
        for field, content in _MESSAGES.items():
            yield Delta(holder, field, (block, field), content)
    if event.get("type") == "content_block_stop":
        yield End(block)
    elif event.get("type") in ("message_delta", "message_stop"):
        yield End()


def _responses(event: dict[str, Any]) -> Parts:
    kind, block = str(event.get("type")), str(event.get("output_index"))
    if kind.endswith(".delta") and kind != "response.audio.delta":
        which = f"{kind} {event.get('content_index')} {event.get('summary_index')}"
        answer: Content = "answer" if kind == "response.output_text.delta" else "other"
        yield Delta(event, "delta", (block, which), "arguments" if "arguments" in kind else answer)
    elif kind == "response.output_item.done":
        yield End(block)
    elif kind in ("response.completed", "response.incomplete", "response.failed"):
        yield End()


def _chat(event: dict[str, Any]) -> Parts:
    for choice in _objects(event.get("choices")):
        block = str(choice.get("index", 0))
        for delta in _objects(choice.get("delta")):
            for field, content in _CHAT.items():
                yield Delta(delta, field, (block, field), content)
            for function in _objects(delta.get("function_call")):
                yield Delta(function, "arguments", (block, "function"), "arguments")
            for call in _objects(delta.get("tool_calls")):
                channel = block, f"call {call.get('index', 0)}"
                for function in _objects(call.get("function")):
                    yield Delta(function, "arguments", channel, "arguments")
                for custom in _objects(call.get("custom")):
                    yield Delta(custom, "input", channel, "other")
        if choice.get("finish_reason"):
            yield End(block)


def _gemini(event: dict[str, Any]) -> Parts:
    for candidate in _objects(event.get("candidates")):
        block = str(candidate.get("index", 0))
        for content in _objects(candidate.get("content")):
            for part in _objects(content.get("parts")):
                said: Content = "other" if part.get("thought") else "answer"
                yield Delta(part, "text", (block, said), said)
        if candidate.get("finishReason"):
            yield End(block)


def _objects(value: object) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


_READERS: dict[Dialect, Callable[[dict[str, Any]], Parts]] = {
    "messages": _messages,
    "responses": _responses,
    "chat": _chat,
    "gemini": _gemini,
}


def parts_of(dialect: Dialect, event: object) -> list[Delta | End]:
    return [
        part
        for each in _objects(event)
        for part in _READERS[dialect](each)
        if isinstance(part, End) or isinstance(part.holder.get(part.field), str)
    ]
