"""Sizes, divides and shortens messages in the form of OpenAI's Chat Completions."""

import json
from collections.abc import Sequence
from typing import Any

from orchestrata.models.compaction.cut import cut, estimate_tokens

Message = dict[str, Any]

# An image's tokens follow from its pixels, and providers scale it down to about this many.
_MEDIA_TOKENS = 1600
_MEDIA = ("image_url", "input_audio", "file")
_FRAMING_TOKENS = 4
_RESULTS = ("tool", "function")
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")
# What a summary keeps of a tool's arguments or result. The model can call the tool again.
_TOOL_TOKENS = 100


def size(node: object) -> int:
    """The estimate for a message, a list of them, or the definitions of tools."""
    if isinstance(node, str):
        return estimate_tokens(node)
    if isinstance(node, list):
        return sum(map(size, node))
    if not isinstance(node, dict):
        return 1
    if node.get("type") in _MEDIA:
        return _MEDIA_TOKENS
    return _FRAMING_TOKENS + sum(size(name) + size(value) for name, value in node.items())


def boundaries(messages: Sequence[Message]) -> list[int]:
    """Where turns begin. No tool call is on one side of any, with its result on the other."""
    starts: list[int] = []
    called_at: dict[str, int] = {}
    for position, message in enumerate(messages):
        if message.get("role") not in _RESULTS:
            starts.append(position)
            called_at |= {str(call.get("id")): position for call in _calls(message)}
        elif (call := called_at.get(str(message.get("tool_call_id")))) is not None:
            while starts[-1] > call:
                starts.pop()
    return starts


def in_brief(message: Message) -> str:
    """What was said, whole, and a little of what each tool was given or gave."""
    role, text = message.get("role"), _text(message.get("content"))
    if role in _RESULTS:
        return f"Result: {cut(text, _TOOL_TOKENS)}"
    functions = (call.get("function") or call.get("custom") for call in _calls(message))
    calls = [
        f"Call of {each.get('name')}: "
        + cut(str(each.get("arguments") or each.get("input") or ""), _TOOL_TOKENS)
        for each in functions
        if isinstance(each, dict)
    ]
    return "\n".join([f"{str(role).capitalize()}: {text}", *calls] if text else calls)


def with_text(message: Message, text: str) -> Message:
    content = message.get("content")
    if isinstance(content, list):
        return message | {"content": [*content, {"type": "text", "text": text}]}
    return message | {"content": f"{_text(content)}\n\n{text}"}


def shortened(message: Message, tokens: int) -> Message:
    """With none of its texts much longer than `tokens`."""
    # Reasoning may be signed, so it is kept whole or not at all.
    kept = {
        name: value
        for name, value in message.items()
        if name not in _REASONING or size(value) <= tokens
    }
    if isinstance(content := kept.get("content"), str):
        kept["content"] = cut(content, tokens)
    elif isinstance(content, list):
        kept["content"] = [_short_part(part, tokens) for part in content]
    if calls := _calls(kept):
        kept["tool_calls"] = [_short_call(call, tokens) for call in calls]
    return kept


def _short_part(part: object, tokens: int) -> object:
    if not isinstance(part, dict):
        return part
    if isinstance(part.get("text"), str):
        return part | {"text": cut(part["text"], tokens)}
    return part if size(part) <= tokens else {"type": "text", "text": _text([part])}


def _short_call(call: dict[str, Any], tokens: int) -> dict[str, Any]:
    match call:
        case {"function": {"arguments": str(arguments)}} if size(arguments) > tokens:
            # Providers parse the arguments of earlier calls.
            still_json = json.dumps({"cut": cut(arguments, tokens // 2)}, ensure_ascii=False)
            return call | {"function": call["function"] | {"arguments": still_json}}
        case {"custom": {"input": str(text)}}:
            return call | {"custom": call["custom"] | {"input": cut(text, tokens)}}
    return call


def _calls(message: Message) -> list[dict[str, Any]]:
    calls = message.get("tool_calls")
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _text(content: object) -> str:
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        return "\n".join(str(part.get("text", "[an attachment was left out]")) for part in parts)
    return content if isinstance(content, str) else ""
