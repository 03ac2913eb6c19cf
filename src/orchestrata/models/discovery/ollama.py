"""Ollama's own API, which says more than the OpenAI one that it also serves."""

import contextlib
import re

from msgspec import Struct
from yarl import URL

from orchestrata.domain.errors import OrchestrataError
from orchestrata.models.discovery.source import Listed, Source
from orchestrata.models.grant import Route

_PORT = 11434
_SET_WINDOW = re.compile(r"^num_ctx\s+([1-9]\d{0,8})", re.MULTILINE)


class _Model(Struct):
    name: str
    remote_host: str | None = None
    context_length: int | None = None


class _Models(Struct):
    models: list[_Model] | None


class _Shown(Struct):
    capabilities: list[str] | None = None
    parameters: str = ""


def serves(route: Route) -> bool:
    return route.provider == "ollama" or URL(route.base_url).port == _PORT


async def list_models(source: Source) -> list[Listed]:
    found = []
    for model in (await source.read(_url(source, "tags"), _Models)).models or ():
        shown = _Shown()
        with contextlib.suppress(OrchestrataError):
            shown = await source.read(_url(source, "show"), _Shown, {"model": model.name})
        can, window = shown.capabilities, _SET_WINDOW.search(shown.parameters)
        if can is None or "completion" in can:
            found.append(
                Listed(
                    model=model.name,
                    free=False if model.remote_host else None,
                    window=int(window[1]) if window else None,
                    tools=None if can is None else "tools" in can,
                )
            )
    return found


async def loaded_window(source: Source, name: str) -> int | None:
    """Ollama sizes a window by the machine's memory as it loads a model, often far below the
    model's own, and silently drops what does not fit."""
    with contextlib.suppress(OrchestrataError):
        loaded = (await source.read(_url(source, "ps"), _Models)).models or ()
        return next((model.context_length for model in loaded if model.name == name), None)
    return None


def _url(source: Source, endpoint: str) -> URL:
    base = URL(source.route.base_url)
    return base.with_path(f"{base.path.rstrip('/').removesuffix('/v1')}/api/{endpoint}")
