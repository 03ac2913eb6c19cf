"""Symphony's HTTP API, on loopback and behind a token."""

import contextlib
from collections.abc import AsyncIterator

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from orchestrata.ledger.stamps import now
from orchestrata.server import loopback
from orchestrata.trackers.service import snapshot
from orchestrata.trackers.service.service import Service

_CODES = {401: "unauthorized", 403: "forbidden", 404: "not_found", 405: "method_not_allowed"}


@contextlib.asynccontextmanager
async def serving(service: Service, port: int, token: str) -> AsyncIterator[int]:
    """Gives the port, which for 0 is a free one."""
    listener = loopback.bound(port, "The workflow's API", "Choose another with --port.")
    port = listener.getsockname()[1]

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if refused := loopback.refusal(request.headers, port, token):
            return _error(*refused)
        try:
            return await handler(request)
        except web.HTTPClientError as error:
            return _error(error.status, error.reason)

    async def state(request: web.Request) -> web.Response:
        return _json(snapshot.state(service))

    async def refresh(request: web.Request) -> web.Response:
        queued = {"queued": True, "coalesced": service.refresh(), "requested_at": now()}
        return _json(queued | {"operations": ["poll", "reconcile"]}, 202)

    async def issue(request: web.Request) -> web.Response:
        if found := snapshot.issue(service, request.match_info["identifier"]):
            return _json(found)
        if request.path == "/api/v1/refresh":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        return _error(404, "No claimed issue has that identifier.", "issue_not_found")

    application = web.Application(middlewares=[guarded])
    application.router.add_get("/api/v1/state", state)
    application.router.add_post("/api/v1/refresh", refresh)
    application.router.add_get("/api/v1/issues/{identifier}", issue)
    application.router.add_get("/api/v1/{identifier}", issue)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield port
    finally:
        await runner.cleanup()


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def _error(status: int, message: str, code: str | None = None) -> web.Response:
    return _json(
        {"error": {"code": code or _CODES.get(status, "bad_request"), "message": message}}, status
    )
