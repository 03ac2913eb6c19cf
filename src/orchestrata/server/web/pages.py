"""The page's files. No token is asked for them, so they must hold no user's data."""

from pathlib import Path

from aiohttp import web

from orchestrata.models.bounded_server import Answer

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{name} 'none'" for name in ("base-uri", "form-action", "frame-ancestors")),
    # With these two, the browser itself refuses to turn any string into markup or code.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _serving(file: Path) -> Answer:
    headers = _HEADERS | {"Content-Type": f"{_TYPES[file.suffix]}; charset=utf-8"}

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        return web.FileResponse(file, headers=headers)

    return answer


ROUTES = {"/": _serving(_STATIC / "index.html")} | {
    f"/static/{file.relative_to(_STATIC)}": _serving(file)
    for file in _STATIC.rglob("*")
    if file.suffix in _TYPES
}
