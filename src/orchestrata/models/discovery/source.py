"""Reads what a provider says about its models. These requests cost nothing."""

from errno import ECONNREFUSED
from typing import TypeVar

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from orchestrata.config.proxies import way_to
from orchestrata.config.settings import ModelPrice
from orchestrata.domain.errors import OrchestrataError
from orchestrata.models import failures
from orchestrata.models.grant import Route
from orchestrata.models.single_call import HEADERS
from orchestrata.models.upstream import key_header

T = TypeVar("T")

_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)
_MAX_PAGE_BYTES = 16 * 1024**2


class Listed(Struct, frozen=True, kw_only=True):
    """`free` and `tools` are the provider's word, and None where it gives none."""

    model: str
    free: bool | None = None
    price: ModelPrice | None = None
    window: int | None = None
    tools: bool | None = None


class Source:
    def __init__(self, route: Route, session: aiohttp.ClientSession) -> None:
        self.route = route
        self._session = session

    def url(self, path: str) -> URL:
        base = URL(self.route.base_url)
        return base.with_path(base.path.rstrip("/") + path, keep_query=True)

    async def read(self, url: URL, shape: type[T], body: object = None) -> T:
        route = self.route
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                url,
                json=body,
                headers=key_header(route) | HEADERS.get(route.api, {}),
                timeout=_TIMEOUT,
                **way_to(route.network, url),
            ) as reply:
                data = bytearray()
                while len(data) <= _MAX_PAGE_BYTES and (chunk := await reply.content.readany()):
                    data += chunk
        except TimeoutError:
            raise self._failed("did not list its models in time") from None
        except (aiohttp.ClientError, ValueError) as error:
            if isinstance(error, aiohttp.ClientConnectorError) and error.errno == ECONNREFUSED:
                cause = f"nothing listens at {error.host}:{error.port}"
                raise self._failed("could not be reached", cause) from error
            raise self._failed("could not be reached", error) from error
        if reply.status != 200:
            said = failures.error_in(bytes(data))
            if reply.status == 401 or failures.rejects_key(said):
                raise self._failed("rejected the API key" if route.key else "needs an API key")
            raise self._failed(f"answered with status {reply.status}", said)
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self._failed("sent no list of models", error) from error

    def _failed(self, what_happened: str, error: object = "") -> OrchestrataError:
        return OrchestrataError(failures.describe(self.route, what_happened, error))
