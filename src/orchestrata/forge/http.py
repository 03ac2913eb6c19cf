"""Requests that carry a token, for GitHub's client and for any tracker's."""

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import aiohttp
from yarl import URL

from orchestrata.config.proxies import way_to

_TIMEOUT = aiohttp.ClientTimeout(total=30)


class Http:
    """It goes through the user's proxy, keeps no cookie, follows no redirect and repeats nothing.

    `unreachable` makes the caller's own kind of error, from a sentence that holds no password.
    """

    def __init__(self, env: Mapping[str, str], unreachable: Callable[[str], Exception]) -> None:
        self._env = env
        self._unreachable = unreachable
        self._session: aiohttp.ClientSession | None = None

    @contextlib.asynccontextmanager
    async def open(
        self, method: str, url: URL, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._session = self._session or aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(), timeout=_TIMEOUT
        )
        options |= way_to(self._env, url)
        try:
            async with self._session.request(method, url, **options) as response:
                yield response
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(f"{url.host} could not be reached: {_cause(error)}.") from None

    async def close(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()


def _cause(error: Exception) -> str:
    """The text of aiohttp's other errors can have the proxy's URL, and so its password."""
    match error:
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientResponseError():
            return error.message
        case aiohttp.InvalidURL():
            return "the proxy's URL, or its own, is not usable"
        case OSError() | aiohttp.ServerDisconnectedError():
            return str(error)
    return type(error).__name__
