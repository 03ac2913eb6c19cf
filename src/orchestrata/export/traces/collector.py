"""Sends spans to a collector by OTLP/HTTP, and tries again where the specification says to."""

import asyncio
import gzip
import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import aiohttp
from yarl import URL

from orchestrata import __version__
from orchestrata.config.proxies import way_to
from orchestrata.config.traces import Endpoint
from orchestrata.domain.backoff import backoff
from orchestrata.domain.errors import OrchestrataError
from orchestrata.domain.text import one_line
from orchestrata.export.traces import otlp
from orchestrata.export.traces.spans import Span
from orchestrata.models.resets import reset_time

_RETRYABLE = (429, 502, 503, 504)
_BATCH_SPANS = 512
_BATCH_CHARS = 2**20
_REPLY_BYTES = 2**16
_REQUEST_SECONDS = 30
_FIRST_RETRY_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 15


class Refused(OrchestrataError):
    """Sending the same again would get the same answer."""


class _Unavailable(Exception):
    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Collector:
    """`waiting` is told the cause and the length of each wait for a retry, and may raise instead.

    `warn` is told of spans that the collector rejected for good.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        waiting: Callable[[str, float], None],
        warn: Callable[[str], None],
    ) -> None:
        self.accepted = self.rejected = 0
        self._endpoint, self._waiting, self._warn = endpoint, waiting, warn
        self._name = f"The collector at {endpoint.url}"

    async def __aenter__(self) -> Self:
        headers = {
            "User-Agent": f"orchestrata/{__version__}",
            **self._endpoint.headers,
            "Content-Type": otlp.CONTENT_TYPE,
            "Content-Encoding": "gzip",
        }
        timeout = aiohttp.ClientTimeout(total=_REQUEST_SECONDS)
        self._session = aiohttp.ClientSession(headers=headers, timeout=timeout)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(self, spans: Iterable[Span]) -> None:
        """The spans are drawn from their source in a thread, a batch at a time."""
        batches = _batches(spans)
        while batch := await asyncio.to_thread(next, batches, None):
            await self._send(batch)

    async def _send(self, batch: list[Span]) -> None:
        body = await asyncio.to_thread(lambda: gzip.compress(otlp.request_of(batch), 1))
        status, is_otlp, reply = await self._post_patiently(body)
        said = one_line(otlp.message_in(reply), 300) if is_otlp else ""
        if 200 <= status < 300:
            # A sign-in page says 200 too. Some real collectors reply with an empty JSON object.
            rejection = otlp.rejection_in(reply) if reply.strip() != b"{}" else (0, "")
            if rejection is None:
                raise Refused(f"{self._name} does not answer in OTLP.", "Check its URL.")
            self._count(len(batch), *rejection)
        elif status == 413 and len(batch) > 1:
            await self._send(batch[: len(batch) // 2])
            await self._send(batch[len(batch) // 2 :])
        elif status == 413 or (status == 400 and is_otlp):
            self._count(len(batch), len(batch), said or f"HTTP {status}")
        else:
            cure = "Check its headers." if status in (401, 403) else "Check its URL, and its log."
            raise Refused(f"{self._name} answered {status}{f': {said}' if said else ''}.", cure)

    def _count(self, sent: int, rejected: int, why: str) -> None:
        rejected = min(max(rejected, 0), sent)
        self.accepted += sent - rejected
        self.rejected += rejected
        if rejected or why:
            what = f"rejected {rejected} of {sent} spans" if rejected else "warns"
            self._warn(f"{self._name} {what}: {one_line(why, 300) or 'it gave no reason'}")

    async def _post_patiently(self, body: bytes) -> tuple[int, bool, bytes]:
        failures = itertools.count(1)
        while True:
            try:
                return await self._post(body)
            except _Unavailable as error:
                wait = backoff(next(failures), _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
                seconds = max(error.seconds or 0, wait * random.uniform(0.5, 1))
                self._waiting(f"{self._name} {error}.", seconds)
                await asyncio.sleep(seconds)

    async def _post(self, body: bytes) -> tuple[int, bool, bytes]:
        url = URL(self._endpoint.url)
        try:
            way = way_to(self._endpoint.network, url)
            async with self._session.post(url, data=body, **way) as response:
                if response.status in _RETRYABLE:
                    until = reset_time(response.headers, None, now := time.time())
                    raise _Unavailable(f"answered {response.status}", until and until - now)
                reply = b""
                while more := await response.content.read(_REPLY_BYTES - len(reply)):
                    reply += more
                return response.status, response.content_type == otlp.CONTENT_TYPE, reply
        except aiohttp.ClientResponseError as error:
            raise _Unavailable("does not answer in HTTP/1.1; is that its gRPC port?") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Unavailable(f"cannot be reached: {str(error) or 'it timed out'}") from error


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    chars = 0
    for span in spans:
        batch.append(span)
        chars += sum(len(each) for each in span.attributes.values() if isinstance(each, str))
        if len(batch) >= _BATCH_SPANS or chars >= _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch
