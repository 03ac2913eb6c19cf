"""One model call of our own. It goes through the gateway like any other."""

import contextlib
import json
import socket
import tempfile
from collections.abc import Sequence
from typing import Any

import aiohttp

from orchestrata.domain import bodies
from orchestrata.domain.errors import Blocked, Exhausted
from orchestrata.domain.usage import Api
from orchestrata.models.failures import error_in
from orchestrata.models.gateway import Gateway
from orchestrata.models.grant import Grant, local_url

HEADERS = {"anthropic": {"anthropic-version": "2023-06-01"}}
# What reading a reply raises, if it has some other shape than its API's.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

# Anthropic's API wants a number, and all of its current models allow this one.
_MAX_OUTPUT_TOKENS = 8192
_CUT_OFF = {"max_tokens", "model_context_window_exceeded", "length", "MAX_TOKENS"}


class CallFailed(Blocked):
    """`status` is 0 if the reply broke off."""

    def __init__(self, problem: str, status: int) -> None:
        super().__init__(problem)
        self.status = status


async def ask(gateway: Gateway, grant: Grant, model: str, turns: Sequence[str]) -> str:
    """`turns` alternate between the user and the model, and begin and end with the user."""
    api = grant.routes[0].api
    reply = await post(gateway, grant, *request_for(api, model, turns))
    try:
        return answer_in(api, json.loads(reply))
    except MISSHAPEN as error:
        raise Blocked(f"The reply of {model} is not one of the {api} API.") from error


async def post(gateway: Gateway, grant: Grant, path: str, body: object) -> bytes:
    """The whole reply. `path` is relative to the provider's base URL."""
    api = grant.routes[0].api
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
        url, status, data = local_url(api, 80) + path, 0, b""
        with contextlib.suppress(aiohttp.ClientError):
            async with session.post(url, json=body, headers=HEADERS.get(api)) as reply:
                if (whole := await bodies.whole(reply.content.iter_any())) is None:
                    raise CallFailed("The model's reply is too long to read.", 0)
                data, status = whole, reply.status
        if 200 <= status < 300:
            return data
        problem = lease.stopped.result() if lease.stopped.done() else lease.last_error
        if lease.exhausted:
            raise Exhausted(problem or "")
        refusal = error_in(data)
        said = refusal.get("message") if isinstance(refusal, dict) else refusal
        raise CallFailed(problem or str(said or "The reply broke off."), status)


def request_for(api: Api, model: str, turns: Sequence[str]) -> tuple[str, dict[str, Any]]:
    roles = ("user", "model" if api == "gemini" else "assistant")
    said = [(roles[position % 2], text) for position, text in enumerate(turns)]
    if api == "gemini":
        contents = [{"role": role, "parts": [{"text": text}]} for role, text in said]
        return f"/v1beta/models/{model}:generateContent", {"contents": contents}
    messages = [{"role": role, "content": text} for role, text in said]
    if api == "openai":
        return "/chat/completions", {"model": model, "messages": messages}
    return "/v1/messages", {"model": model, "messages": messages, "max_tokens": _MAX_OUTPUT_TOKENS}


def answer_in(api: Api, reply: Any) -> str:
    last = reply if api == "anthropic" else (reply.get("choices") or reply["candidates"])[0]
    if _CUT_OFF & {last.get(key) for key in ("stop_reason", "finish_reason", "finishReason")}:
        raise Blocked("The answer was cut off at the model's limit.", "Ask for a shorter one.")
    if api == "openai":
        return str(reply["choices"][0]["message"]["content"] or "")
    parts = reply["content"] if api == "anthropic" else reply["candidates"][0]["content"]["parts"]
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))
