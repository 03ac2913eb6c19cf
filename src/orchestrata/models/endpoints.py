"""The only routes that are relayed, and the shape of the gateway's own errors."""

import hmac
import re
from typing import Literal

from msgspec import Struct

from orchestrata.domain.usage import Api
from orchestrata.models import web
from orchestrata.models.grant import base_path

Dialect = Literal["messages", "responses", "chat", "gemini"]


class Endpoint(Struct, frozen=True):
    """`path` is relative to the provider's base URL. `model` is set if the path names one."""

    path: str
    dialect: Dialect
    metered: bool = True
    model: str | None = None


_GEMINI_PATH = re.compile(
    r"/v1beta/models/(\w[\w.-]*):(generateContent|streamGenerateContent|countTokens)", re.ASCII
)
_ENDPOINTS: dict[Api, tuple[Endpoint, ...]] = {
    "anthropic": (
        Endpoint("/v1/messages", "messages"),
        Endpoint("/v1/messages/count_tokens", "messages", metered=False),
    ),
    "openai": (
        Endpoint("/responses", "responses"),
        Endpoint("/responses/compact", "responses"),
        Endpoint("/chat/completions", "chat"),
    ),
}

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Refused(Exception):
    """The gateway answers this request itself, with an error."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def find_endpoint(api: Api, token: str, request: web.BaseRequest) -> Endpoint:
    """The path is compared as it was sent, so no other spelling of it matches."""
    if request.headers.get("Upgrade", "").lower() == "websocket":
        # This is the one status on which Codex falls back to HTTP without retrying.
        raise Refused(426, "The model gateway does not relay WebSockets. Use HTTP.")
    whole, base = request.raw_path.partition("?")[0], base_path(api, token)
    path = whole[len(base) :] if hmac.compare_digest(ascii(whole[: len(base)]), ascii(base)) else ""
    for endpoint in _gemini_endpoints(path, request) if api == "gemini" else _ENDPOINTS[api]:
        if request.method == "POST" and path == endpoint.path:
            return endpoint
    raise Refused(404, "The model gateway relays only inference requests.")


def _gemini_endpoints(path: str, request: web.BaseRequest) -> tuple[Endpoint, ...]:
    if not (found := _GEMINI_PATH.fullmatch(path)):
        return ()
    model, method = found.groups()
    if method == "streamGenerateContent" and request.query.get("alt") != "sse":
        raise Refused(400, "The model gateway streams only server-sent events. Add ?alt=sse.")
    return (Endpoint(path, "gemini", metered=method != "countTokens", model=model),)


def error_response(api: Api, refused: Refused) -> web.Response:
    usual = "api_error" if refused.status >= 500 else "invalid_request_error"
    kind = _ERROR_TYPES.get(refused.status, usual)
    error = {"type": kind, "message": str(refused)}
    if api == "gemini":
        google = {"code": refused.status, "message": str(refused)}
        return web.json_response({"error": google}, status=refused.status)
    if api == "anthropic":
        return web.json_response({"type": "error", "error": error}, status=refused.status)
    return web.json_response(
        {"error": error | {"param": None, "code": refused.code}}, status=refused.status
    )
