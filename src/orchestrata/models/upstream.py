"""The gateway's HTTP client: what is sent to a provider, and which of its headers come back."""

from collections.abc import Callable
from types import SimpleNamespace

import aiohttp
from yarl import URL

from orchestrata.config.proxies import way_to
from orchestrata.models import web
from orchestrata.models.endpoints import Endpoint
from orchestrata.models.grant import Route
from orchestrata.models.scrubber import Scrubber

# An unstreamed reply is silent until it is complete; the vendors' clients wait ten minutes for it.
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=30, sock_read=600)

# Named one by one, because other headers can choose an account or steer a proxy and its key.
_SENT_HEADERS = frozenset(
    {"accept", "user-agent", "x-app", "openai-beta", "originator", "x-client-request-id"}
    | {"session_id", "session-id", "thread-id", "x-goog-api-client"}
)
_SENT_PREFIXES = ("anthropic-", "x-stainless-", "x-claude-code-", "x-codex-", "x-openai-")
_ACCOUNT_HEADERS = ("anthropic-workspace-id", "anthropic-user-profile-id")
_ANTHROPIC = "api.anthropic.com"
_SENT_QUERY = (("beta", "true"), ("alt", "sse"))

_DROPPED_REPLY_HEADERS = frozenset(
    {"connection", "keep-alive", "transfer-encoding", "trailer", "upgrade", "alt-svc"}
    | {"content-length", "content-encoding", "location", "set-cookie"}
)


class Upstream:
    """Connections to providers, shared by all runs. Make it on the event loop."""

    def __init__(self) -> None:
        tracing = aiohttp.TraceConfig()
        tracing.on_request_headers_sent.append(_report_sent)
        # `trust_env` stays off: besides the proxy variables it would read ~/.netrc.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=_TIMEOUT,
            trace_configs=[tracing],
        )

    async def post(
        self,
        route: Route,
        endpoint: Endpoint,
        incoming: web.BaseRequest,
        headers: list[tuple[str, str]],
        body: bytes,
        on_sent: Callable[[], None],
    ) -> aiohttp.ClientResponse:
        """`on_sent` is called once the provider is reached, from when the call may cost money."""
        base = URL(route.base_url)
        url = base.with_path(base.path.rstrip("/") + endpoint.path, keep_query=True)
        return await self._session.post(
            url,
            params=[pair for pair in _SENT_QUERY if pair in incoming.query.items()],
            headers=[*headers, ("Content-Type", "application/json"), *key_header(route).items()],
            data=body,
            trace_request_ctx={"on_sent": on_sent},
            **way_to(route.network, url),
        )

    async def close(self) -> None:
        await self._session.close()


def key_header(route: Route) -> dict[str, str]:
    """Of others that serve Anthropic's API, some read only its header and some only a bearer."""
    if not route.key:
        return {}
    bearer = {"Authorization": f"Bearer {route.key}"}
    if route.api == "gemini":
        return {"x-goog-api-key": route.key}
    if route.api == "anthropic":
        return {"x-api-key": route.key} | ({} if URL(route.base_url).host == _ANTHROPIC else bearer)
    return bearer


def reply_headers(reply: aiohttp.ClientResponse, key: str | None) -> list[tuple[str, str]]:
    clean = Scrubber(key).clean
    return [
        (name, clean(value))
        for name, value in reply.headers.items()
        if name.lower() not in _DROPPED_REPLY_HEADERS and clean(name) == name
    ]


def sent_headers(incoming: web.BaseRequest) -> list[tuple[str, str]]:
    return [(name, value) for name, value in incoming.headers.items() if _is_sent(name.lower())]


def _is_sent(header: str) -> bool:
    known = header in _SENT_HEADERS or header.startswith(_SENT_PREFIXES)
    return known and header not in _ACCOUNT_HEADERS


async def _report_sent(_session: object, context: SimpleNamespace, _params: object) -> None:
    context.trace_request_ctx["on_sent"]()
