"""Requests to Linear, and the names of their failures."""

import functools
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any

import msgspec
from yarl import URL

from orchestrata.domain import bodies
from orchestrata.domain.issues import TrackerError
from orchestrata.domain.text import one_line, printable
from orchestrata.forge.address import is_plain_api
from orchestrata.forge.http import Http
from orchestrata.redaction.redactor import Redactor
from orchestrata.trackers.common import as_list, dig

Json = dict[str, Any]

_BUCKETS = ("Requests", "Endpoint-Requests", "Complexity")
_PAUSE_SECONDS = 60


class Client:
    """`scarce` says that less than a tenth of an hourly allowance was left at the last reply."""

    def __init__(self, endpoint: str, key: str, env: Mapping[str, str]) -> None:
        self._url = _endpoint(endpoint)
        self._key = key
        self._http = Http(env, functools.partial(TrackerError, "tracker_request"))
        self._redactor = Redactor()
        self._redactor.add_secret(key)
        self.scarce = False

    async def ask(self, query: str, **variables: object) -> Json:
        return await self.send(query, variables)

    async def send(self, query: str, variables: Json) -> Json:
        """The reply's `data`. Linear can send errors beside it, and then none of it is used."""
        status, headers, body = await self._post(query, variables)
        self.scarce = any(_low(headers, bucket) for bucket in ("Requests", "Complexity"))
        errors = body.get("errors") or []
        codes = [dig(error, "extensions", "code") for error in as_list(errors)]
        if status == 429 or "RATELIMITED" in codes:
            cause = "The key's owner has used up Linear's allowance for now."
            raise TrackerError("tracker_rate_limited", cause, retry_at=_retry_at(headers))
        said = self._clean("; ".join(map(_message, as_list(errors))))
        if status == 401 or "AUTHENTICATION_ERROR" in codes:
            cure = "Make a new one in Linear, under Settings, Security & access."
            raise TrackerError("tracker_status", "Linear refused the key.", cure)
        if status != 200:
            raise TrackerError("tracker_status", f"Linear answered {status}. {said}".strip())
        if errors or not isinstance(data := body.get("data"), dict):
            raise TrackerError("tracker_response", f"Linear answered: {said or 'no data'}")
        return data

    async def pages(self, query: str, *path: str, **variables: object) -> AsyncIterator[Any]:
        """Each node of the connection at `path`."""
        after, cursors = None, set()
        while True:
            connection = dig(await self.ask(query, after=after, **variables), *path)
            nodes, more = dig(connection, "nodes"), dig(connection, "pageInfo", "hasNextPage")
            if not isinstance(nodes, list) or not isinstance(more, bool):
                raise TrackerError("tracker_response", f"Linear sent no page of {path[-1]}.")
            for node in nodes:
                yield node
            if not more:
                return
            after = dig(connection, "pageInfo", "endCursor")
            if not after or not isinstance(after, str) or after in cursors:
                raise TrackerError("tracker_pagination", "Linear gave no way to the next page.")
            cursors.add(after)

    async def close(self) -> None:
        await self._http.close()

    async def _post(self, query: str, variables: Json) -> tuple[int, Mapping[str, str], Json]:
        body, headers = {"query": query, "variables": variables}, {"Authorization": self._key}
        async with self._http.open("POST", self._url, json=body, headers=headers) as reply:
            data = await bodies.whole(reply.content.iter_any())
        if data is None:
            raise TrackerError("tracker_response", f"The reply of {self._url.host} is too long.")
        try:
            return reply.status, reply.headers, msgspec.json.decode(data, type=dict)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return reply.status, reply.headers, {}

    def _clean(self, text: str) -> str:
        return printable(one_line(self._redactor.without_held(text), 2000))


def _endpoint(text: str) -> URL:
    if not is_plain_api(text):
        raise TrackerError(
            "invalid_tracker_config",
            "`tracker.provider.endpoint` is not a plain https URL, so the key is not sent there.",
            "Correct it, or remove it to use Linear's own.",
        )
    return URL(text)


def _message(error: object) -> str:
    parts = (dig(error, "message"), dig(error, "extensions", "userPresentableMessage"))
    return ": ".join(str(part) for part in parts if part)


def _number(headers: Mapping[str, str], name: str) -> int | None:
    text = headers.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= 20 else None


def _low(headers: Mapping[str, str], bucket: str) -> bool:
    left, limit = (
        _number(headers, f"X-RateLimit-{bucket}-{end}") for end in ("Remaining", "Limit")
    )
    return left is not None and left <= (limit or 0) // 10


def _retry_at(headers: Mapping[str, str]) -> float:
    """Every reply has each allowance's reset, in milliseconds. Only those that ran out count."""
    now = time.time()
    if seconds := _number(headers, "Retry-After"):
        return now + min(seconds, 3600)
    spent = [bucket for bucket in _BUCKETS if _low(headers, bucket)]
    resets = [_number(headers, f"X-RateLimit-{bucket}-Reset") or 0 for bucket in spent]
    reset = max(resets, default=0) / 1000
    return min(reset, now + 3600) if reset > now else now + _PAUSE_SECONDS
