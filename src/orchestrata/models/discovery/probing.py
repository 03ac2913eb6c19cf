"""Three small calls that show whether a model answers, streams and calls a tool."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

from yarl import URL

from orchestrata.domain.discovery import Probe
from orchestrata.domain.errors import Blocked
from orchestrata.domain.usage import Api
from orchestrata.models.endpoints import Dialect
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Grant, Route
from orchestrata.models.sanitiser.deltas import Delta, parts_of
from orchestrata.models.single_call import MISSHAPEN, CallFailed, answer_in, post, request_for

# A local model has to be loaded first.
_SECONDS = 120
# Room for a model that reasons before it answers.
_OUTPUT_TOKENS = 1024
# With any other status, the provider is at fault, or the key or a limit, and not the model.
_MODEL_FAILED = (400, 403, 404, 405, 410, 422)

_QUESTION = "Reply with the one word: ready"
_ORDER = "Call the tool `add` with a = 17 and b = 25. Do not work out the sum yourself."
_TOOL = {"name": "add", "description": "Add two integers."}
_SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
    "required": ["a", "b"],
}
_TOOLS: dict[Api, object] = {
    "anthropic": _TOOL | {"input_schema": _SCHEMA},
    "openai": {"type": "function", "function": _TOOL | {"parameters": _SCHEMA}},
    "gemini": {"functionDeclarations": [_TOOL | {"parameters": _SCHEMA}]},
}
_DIALECTS: dict[Api, Dialect] = {"anthropic": "messages", "openai": "chat", "gemini": "gemini"}


async def probe(gateway: Gateway, grant: Grant) -> Probe:
    """Of the grant's one route. Raises `Blocked` if the calls say nothing about the model."""
    [route] = grant.routes

    async def problem_of(path: str, body: object, passes: Callable[[Api, bytes], bool]) -> str:
        try:
            async with asyncio.timeout(_SECONDS):
                reply = await post(gateway, grant, path, body)
        except TimeoutError:
            raise Blocked(f"{route} did not answer within {_SECONDS} seconds.") from None
        except CallFailed as failed:
            if failed.status not in _MODEL_FAILED:
                raise
            return str(failed)
        try:
            return "" if passes(route.api, reply) else _FAILURES[passes]
        except (*MISSHAPEN, Blocked):
            return _FAILURES[passes]

    path, body = _request(route, _QUESTION)
    if problem := await problem_of(path, body, _answers):
        return Probe(made=int(time.time()), problem=problem)
    if route.api == "gemini":
        streamed = path.replace(":generateContent", ":streamGenerateContent?alt=sse"), body
    else:
        streamed = path, body | {"stream": True}
    streaming = await problem_of(*streamed, _streams)
    path, body = _request(route, _ORDER)
    calling = await problem_of(path, body | {"tools": [_TOOLS[route.api]]}, _calls_tool)
    return Probe(
        made=int(time.time()),
        answers=True,
        streams=not streaming,
        calls_tools=not calling,
        problem=calling or streaming or None,
    )


def _request(route: Route, prompt: str) -> tuple[str, dict[str, Any]]:
    path, body = request_for(route.api, route.model or "", [prompt])
    if route.api == "gemini":
        return path, body | {"generationConfig": {"maxOutputTokens": _OUTPUT_TOKENS}}
    # OpenAI's newer models refuse the older name, which is the only one that Ollama knows.
    is_openai = URL(route.base_url).host == "api.openai.com"
    return path, body | {"max_completion_tokens" if is_openai else "max_tokens": _OUTPUT_TOKENS}


def _answers(api: Api, reply: bytes) -> bool:
    return bool(answer_in(api, json.loads(reply)).strip())


def _streams(api: Api, reply: bytes) -> bool:
    lines = (line[5:].strip() for line in reply.splitlines() if line.startswith(b"data:"))
    events = [json.loads(line) for line in lines if line != b"[DONE]"]
    return not any(event.get("error") for event in events) and any(
        isinstance(part, Delta) and part.content == "answer" and part.holder[part.field]
        for event in events
        for part in parts_of(_DIALECTS[api], event)
    )


def _calls_tool(api: Api, reply: bytes) -> bool:
    said = json.loads(reply)
    if api == "openai":
        functions = [call["function"] for call in said["choices"][0]["message"]["tool_calls"]]
        calls = [(each["name"], json.loads(each["arguments"])) for each in functions]
    elif api == "anthropic":
        calls = [(block.get("name"), block.get("input")) for block in said["content"]]
    else:
        parts = said["candidates"][0]["content"]["parts"]
        functions = [part["functionCall"] for part in parts if "functionCall" in part]
        calls = [(each["name"], each["args"]) for each in functions]
    return ("add", {"a": 17, "b": 25}) in calls


_FAILURES: dict[Callable[[Api, bytes], bool], str] = {
    _answers: "It gave no answer.",
    _streams: "It did not stream its answer.",
    _calls_tool: "It did not call the tool as asked.",
}
