"""The one client of GitHub's API. It is bound to one repository."""

import asyncio
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from yarl import URL

from orchestrata import __version__
from orchestrata.domain import bodies
from orchestrata.forge.address import Address, is_private_way
from orchestrata.forge.errors import GitHubError, refusal
from orchestrata.forge.http import Http
from orchestrata.forge.pace import Pace
from orchestrata.forge.records import Answer, Repo

T = TypeVar("T")
Query = Mapping[str, str | int]

PAGE = 100
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": f"orchestrata/{__version__}",
}
_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 3
_MAX_PAGES = 1_000
_REMEMBERED = 1_024


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    next: URL | None


class _Page(NamedTuple):
    value: Any
    next: URL | None
    etag: str | None


class Api:
    """A path starts at the repository, as in `/issues/1`. Requests go one at a time."""

    def __init__(self, address: Address, env: Mapping[str, str]) -> None:
        self.address = address
        self._http = Http(env, functools.partial(GitHubError, "request"))
        self._root = URL(address.api_url)
        self.pace = Pace()
        self._turn = asyncio.Lock()
        self._pages: dict[tuple[URL, object], _Page] = {}

    def url(self, path: str, query: Query | None = None) -> URL:
        """The path is already percent-encoded."""
        start = f"{self._root}/repos/{self.address.repository}"
        return URL(start + path, encoded=True).with_query(query)

    async def get(self, path: str, kind: type[T], query: Query | None = None) -> T:
        value: T = (await self._page(self.url(path, query), kind)).value
        return value

    async def pages(self, path: str, kind: type[T], query: Query | None = None) -> list[T]:
        """Every page, or a failure."""
        url: URL | None = self.url(path, {**(query or {}), "per_page": PAGE})
        found: dict[URL, T] = {}
        while url:
            if url in found or len(found) == _MAX_PAGES or not self._is_ours(url):
                raise GitHubError("pagination", f"GitHub's pages of {path} lead astray.")
            found[url], url, _ = await self._page(url, kind)
        return [*found.values()]

    async def all(self, path: str, kind: type[T], query: Query | None = None) -> list[T]:
        pages = await self.pages(path, list[kind], query)  # type: ignore[valid-type]
        return [each for page in pages for each in page]

    async def write(self, method: str, path: str, body: object, kind: type[T]) -> T:
        """It is never repeated: a write whose reply was lost may have happened."""
        return decoded((await self.request(method, self.url(path), body)).body, kind)

    async def viewer(self, kind: type[T]) -> T:
        value: T = (await self._page(self._root / "user", kind)).value
        return value

    async def query(self, text: str, variables: Mapping[str, object], kind: type[T]) -> T:
        """GraphQL, for what REST cannot tell."""
        url = URL(self.address.api_url.removesuffix("/v3")) / "graphql"
        reply = await self.request("POST", url, {"query": text, "variables": variables})
        answer = decoded(reply.body, Answer)
        if any(error.type in ("RATE_LIMITED", "RATE_LIMIT") for error in answer.errors):
            raise self.pace.refused()
        if answer.errors:
            raise GitHubError("response", f"GitHub refused a query: {answer.errors[0].message}")
        return decoded(answer.data, kind)

    async def log(self, path: str, most_bytes: int) -> str:
        """The end of a file that the API redirects to. Its host is not sent the token."""
        reply = await self._send("GET", self.url(path), None, None)
        if reply.status != 302 or not is_private_way(place := reply.headers.get("Location", "")):
            raise refusal(f"GET {path}", reply.status, reply.headers, reply.body)
        end = b""
        async with self._http.open("GET", URL(place, encoded=True)) as response:
            if response.status != 200:
                raise refusal(f"GET {path}", response.status, {}, b"")
            async for chunk in response.content.iter_any():
                end = (end + chunk)[-most_bytes:]
        return end.decode("utf-8-sig", "replace")

    async def request(
        self, method: str, url: URL, body: object = None, etag: str | None = None
    ) -> Reply:
        """It follows a repository that was renamed, and nothing that has left the repository."""
        asked, first = f"{method} {url.path}", url
        for _ in range(_MAX_REDIRECTS + 1):
            reply = await self._send(method, url, body, etag)
            if reply.status not in _REDIRECTS:
                break
            url = url.join(URL(reply.headers.get("Location", ""), encoded=True))
            if not (self._is_ours(url) and (first == self.url("") or await self._is_within(url))):
                break
        if reply.status >= 300 and not (reply.status == 304 and etag):
            raise refusal(asked, reply.status, reply.headers, reply.body)
        return reply

    async def close(self) -> None:
        await self._http.close()

    async def _page(self, url: URL, kind: type[Any]) -> _Page:
        """A known page is asked for by its ETag, as a 304 is free of the hourly limit."""
        known = self._pages.get((url, kind))
        reply = await self.request("GET", url, etag=known.etag if known else None)
        page = known
        if page is None or reply.status != 304:
            page = _Page(decoded(reply.body, kind), reply.next, reply.headers.get("ETag"))
        self._pages.pop((url, kind), None)
        # A last page that is full stays the same when a further one begins.
        if page.next or not (isinstance(page.value, list) and len(page.value) >= PAGE):
            self._pages[url, kind] = page
        if len(self._pages) > _REMEMBERED:
            del self._pages[next(iter(self._pages))]
        return page

    async def _send(self, method: str, url: URL, body: object, etag: str | None) -> Reply:
        headers = _HEADERS | {"Authorization": f"Bearer {self.address.token}"}
        headers |= {"If-None-Match": etag} if etag else {}
        async with self._turn:
            await self.pace.admit(writes=method != "GET" and url.name != "graphql")
            async with self._http.open(method, url, headers=headers, json=body) as response:
                if (data := await bodies.whole(response.content.iter_any())) is None:
                    raise GitHubError("response", f"GitHub's reply to {url.path} is too long.")
                link = response.links.get("next")
            reply = Reply(
                response.status, response.headers, data, URL(link["url"]) if link else None
            )
            self.pace.note(reply.status, reply.headers, reply.body)
        return reply

    def _is_ours(self, url: URL) -> bool:
        root = self._root
        return (url.scheme, url.raw_host, url.port) == (root.scheme, root.raw_host, root.port)

    async def _is_within(self, url: URL) -> bool:
        repo = await self.get("", Repo)
        starts = (f"/repositories/{repo.id}/", f"/repos/{repo.full_name}/")
        return url.path.removeprefix(self._root.path.rstrip("/")).startswith(starts)


def decoded(body: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise GitHubError("response", f"GitHub's reply cannot be read: {error}.") from error
