"""One model call of our own, with no tools. It goes through the gateway like any other."""

import contextlib
import socket
import tempfile
from collections.abc import Sequence
from typing import Any

import aiohttp

from orchestrata.domain.errors import Blocked, Exhausted
from orchestrata.domain.usage import Api
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Grant, local_url

# Anthropic's API wants a number, and all of its current models allow this one.
_MAX_OUTPUT_TOKENS = 8192
_CUT_OFF = {"max_tokens", "model_context_window_exceeded", "length", "MAX_TOKENS"}


async def ask(gateway: Gateway, grant: Grant, model: str, turns: Sequence[str]) -> str:
    """`turns` alternate between the user and the model, and begin and end with the user."""
    api = grant.routes[0].api
    path, body = _request(api, model, turns)
    async with contextlib.AsyncExitStack() as stack:
        address = f"{stack.enter_context(tempfile.TemporaryDirectory())}/gateway"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen()
        lease = await stack.enter_async_context(gateway.serve(listener, grant))
        session = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(address), timeout=aiohttp.ClientTimeout()
        )
        await stack.enter_async_context(session)
        headers = {"anthropic-version": "2023-06-01"} if api == "anthropic" else {}
        try:
            async with session.post(local_url(api, 80) + path, json=body, headers=headers) as reply:
                reply.raise_for_status()
                return _answer(api, await reply.json(content_type=None))
        except (aiohttp.ClientError, ValueError, LookupError, TypeError, AttributeError) as error:
            problem = lease.stopped.result() if lease.stopped.done() else lease.last_error
            raise (Exhausted if lease.exhausted else Blocked)(
                problem or f"The reply of {model} is not one of the {api} API."
            ) from error


def _request(api: Api, model: str, turns: Sequence[str]) -> tuple[str, dict[str, object]]:
    roles = ("user", "model" if api == "gemini" else "assistant")
    said = [(roles[position % 2], text) for position, text in enumerate(turns)]
    if api == "gemini":
        contents = [{"role": role, "parts": [{"text": text}]} for role, text in said]
        return f"/v1beta/models/{model}:generateContent", {"contents": contents}
    messages = [{"role": role, "content": text} for role, text in said]
    if api == "openai":
        return "/chat/completions", {"model": model, "messages": messages}
    return "/v1/messages", {"model": model, "messages": messages, "max_tokens": _MAX_OUTPUT_TOKENS}


def _answer(api: Api, reply: Any) -> str:
    last = reply if api == "anthropic" else (reply.get("choices") or reply["candidates"])[0]
    if _CUT_OFF & {last.get(key) for key in ("stop_reason", "finish_reason", "finishReason")}:
        raise Blocked("The answer was cut off at the model's limit.", "Ask for a shorter one.")
    if api == "openai":
        return str(reply["choices"][0]["message"]["content"] or "")
    parts = reply["content"] if api == "anthropic" else reply["candidates"][0]["content"]["parts"]
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))
