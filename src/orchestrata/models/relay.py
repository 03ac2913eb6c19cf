"""One call, from the harness to the provider and back."""

import contextlib
import time

import aiohttp
from aiohttp import web

from orchestrata.models import failures
from orchestrata.models.account import Account
from orchestrata.models.endpoints import Endpoint, Refused
from orchestrata.models.meter import Meter
from orchestrata.models.passage import Passage
from orchestrata.models.request import ModelRequest
from orchestrata.models.scrubber import Scrubber
from orchestrata.models.upstream import Upstream, reply_headers

_MAX_ERROR_BYTES = 64 * 1024
# Local servers take any word as a key, and a model's answer may well use that word.
_MIN_REAL_KEY_CHARS = 12


class Relay:
    """A harness that hangs up does not end its call: only the reply's end says what it cost."""

    def __init__(
        self, account: Account, endpoint: Endpoint, incoming: web.BaseRequest, request: ModelRequest
    ) -> None:
        self._account = account
        self._route = account.route
        self._endpoint = endpoint
        self._incoming = incoming
        self._request = request
        self._passage = Passage(self._route, endpoint, request)
        self._meter = Meter(endpoint.dialect)
        self._owing_since: float | None = None

    async def run(self, upstream: Upstream) -> web.StreamResponse:
        try:
            async with await self._send(upstream) as reply:
                if 200 <= reply.status < 300:
                    return await self._pass_on(reply)
                self._owing_since = None
                return await self._pass_on_error(reply)
        finally:
            await self._charge()

    async def _send(self, upstream: Upstream) -> aiohttp.ClientResponse:
        body = await self._passage.outgoing()
        try:
            return await upstream.post(
                self._route, self._passage.endpoint, self._incoming, body, self._start_owing
            )
        except (aiohttp.ClientError, ValueError) as error:
            self._report("could not be reached", error)
            # The details stay outside the sandbox: they can name a proxy and its password.
            raise Refused(502, "The provider could not be reached.") from error

    async def _pass_on(self, reply: aiohttp.ClientResponse) -> web.StreamResponse:
        key = self._route.key or ""
        scrubber = Scrubber(key if len(key) >= _MIN_REAL_KEY_CHARS else None)
        response = web.StreamResponse(status=reply.status, headers=reply_headers(reply, key))
        self._meter.streamed = reply.content_type == "text/event-stream"
        await self._write(response, b"")
        try:
            async for chunk in reply.content.iter_any():
                self._meter.feed(chunk)
                if self._meter.tally.ended or self._meter.tally.error:
                    await self._conclude()
                await self._write(response, self._turned_back(scrubber.feed(chunk)))
        except aiohttp.ClientError:
            await self._conclude()
            # Ending the response in good order would pass off half a reply as a whole one.
            if self._incoming.transport:
                self._incoming.transport.close()
            return response
        self._meter.finish()
        await self._conclude()
        await self._write(response, self._turned_back(scrubber.flush()) + self._passage.flush())
        return response

    def _turned_back(self, chunk: bytes) -> bytes:
        return self._passage.incoming(chunk, self._meter.streamed)

    async def _pass_on_error(self, reply: aiohttp.ClientResponse) -> web.Response:
        scrubber = Scrubber(self._route.key)
        if reply.status < 400:
            self._report("answered with a redirect, which is not followed. Correct its base_url")
            raise Refused(502, "The provider answered with a redirect.")
        body = b""
        with contextlib.suppress(aiohttp.ClientError):
            while len(body) < _MAX_ERROR_BYTES and (chunk := await reply.content.readany()):
                body += scrubber.feed(chunk)
            if reply.content.at_eof():
                body += scrubber.flush()
        error = failures.error_in(body)
        self._report(f"answered with status {reply.status}", error)
        if reply.status == 401 or failures.rejects_key(error):
            self._account.lease.stop(failures.describe_rejected_key(self._route, error))
            # Providers quote a part of the key that they reject.
            raise Refused(401, "The provider rejected the API key.")
        headers = reply_headers(reply, self._route.key)
        return web.Response(status=reply.status, headers=headers, body=body)

    async def _write(self, response: web.StreamResponse, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            await response.prepare(self._incoming)
            await response.write(data)

    async def _conclude(self) -> None:
        """Record the outcome and charge for it, before the harness can see that it has come."""
        if self._owing_since is None:
            return
        tally = self._meter.tally
        if tally.error:
            self._report("failed in the middle of a reply", tally.error)
        elif not tally.ended:
            self._report("broke off in the middle of a reply")
        else:
            self._account.lease.last_error = None
        if failures.rejects_key(tally.error):
            self._account.lease.stop(failures.describe_rejected_key(self._route, tally.error))
        await self._charge()

    def _start_owing(self) -> None:
        if self._endpoint.metered:
            self._owing_since = time.monotonic()

    async def _charge(self) -> None:
        if self._owing_since is None:
            return
        seconds, self._owing_since = time.monotonic() - self._owing_since, None
        tokens, estimated = self._meter.count(len(self._request.body), seconds)
        tier = self._meter.tally.tier or self._request.tier
        await self._account.charge(
            self._route.model or self._request.model, tier, tokens, estimated
        )

    def _report(self, what_happened: str, error: object = "") -> None:
        if self._endpoint.metered:
            self._account.lease.last_error = failures.describe(self._route, what_happened, error)
