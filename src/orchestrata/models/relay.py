"""One try of a call on one route, from the harness to the provider and back."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Mapping

import aiohttp

from orchestrata.models import failures, web
from orchestrata.models.endpoints import Refused, error_response
from orchestrata.models.errand import Errand
from orchestrata.models.grant import Route
from orchestrata.models.health import key_of
from orchestrata.models.meter import MAX_EVENT_BYTES, Meter
from orchestrata.models.passage import Passage
from orchestrata.models.scrubber import Scrubber
from orchestrata.models.trouble import Trouble, status_of
from orchestrata.models.upstream import reply_headers

# For a stream, when there is a backup to turn to.
FIRST_BYTE_SECONDS = 120

# What a call is taken to have lasted, if the daemon dies during it.
_USUAL_CALL_SECONDS = 20
_MAX_ERROR_BYTES = 64 * 1024
# Local servers take any word as a key, and a model's answer may well use that word.
_MIN_REAL_KEY_CHARS = 12


class RouteFailed(Exception):
    """Nothing has been sent to the harness. It gets `response` if no other route does better."""

    def __init__(self, trouble: Trouble, response: web.Response) -> None:
        self.trouble = trouble
        self.response = response


class Relay:
    """A harness that hangs up does not end its call: only the reply's end says what it cost.

    A reply that has begun ends in `concluded`: with its trouble, or the seconds to its first byte.
    """

    def __init__(self, errand: Errand, route: Route, *, has_backup: bool = False) -> None:
        self._first_byte_seconds = 0.0
        self._errand = errand
        self._account = errand.account
        self._route = route
        self._request = request = errand.request_for(route)
        self._passage = Passage(errand, route, request)
        note = functools.partial(errand.signatures.note, key_of(route))
        self._meter = Meter(errand.endpoint.dialect, note if route.model else None)
        self._owing_since: float | None = None
        self._debt: str | None = None
        usual = FIRST_BYTE_SECONDS if has_backup and request.streamed else None
        self._patience = route.settings.first_byte_timeout or usual

    async def outgoing(self) -> bytes:
        return await self._passage.outgoing()

    async def run(
        self, body: bytes, concluded: Callable[[Trouble | float], None] = lambda outcome: None
    ) -> web.StreamResponse:
        self._concluded, started = concluded, time.monotonic()
        try:
            async with contextlib.AsyncExitStack() as stack:
                try:
                    async with asyncio.timeout(self._patience):
                        reply = await stack.enter_async_context(await self._send(body))
                        start = await self._start_of(reply)
                except TimeoutError as error:
                    raise self._fault(504, "did not begin its reply in time") from error
                except aiohttp.ClientError as error:
                    raise self._fault(502, "broke off before its reply began") from error
                self._first_byte_seconds = time.monotonic() - started
                return await self._pass_on(reply, start)
        finally:
            await self._charge()
            self._account.clear(self._debt)

    async def _send(self, body: bytes) -> aiohttp.ClientResponse:
        errand, way = self._errand, self._passage
        try:
            return await errand.upstream.post(
                self._route, way.endpoint, errand.incoming, way.headers, body, self._start_owing
            )
        except (aiohttp.ClientError, ValueError) as error:
            raise self._fault(502, "could not be reached", error) from error

    async def _start_of(self, reply: aiohttp.ClientResponse) -> bytes:
        """The first event, or all of an unstreamed reply. Until then, a failure can be hidden."""
        if not 200 <= reply.status < 300:
            self._owing_since = None
            raise await self._failure_of(reply)
        self._meter.streamed = reply.content_type == "text/event-stream"
        start = bytearray()
        while not self._meter.begun and len(start) < MAX_EVENT_BYTES:
            if not (chunk := await reply.content.readany()):
                self._meter.finish()
                break
            self._meter.feed(chunk)
            start += chunk
        tally = self._meter.tally
        if tally.error and not (tally.tokens.all_input or tally.generated_chars):
            refused = Refused(status_of(tally.error), self._report("failed", tally.error))
            if refused.status < 500:
                self._owing_since = None
            response = error_response(self._route.api, refused)
            raise self._failure(refused.status, {}, tally.error, str(refused), response)
        if not start:
            raise self._fault(502, "sent an empty reply")
        return bytes(start)

    async def _pass_on(self, reply: aiohttp.ClientResponse, chunk: bytes) -> web.StreamResponse:
        key = self._route.key or ""
        scrubber = Scrubber(key if len(key) >= _MIN_REAL_KEY_CHARS else None)
        response = web.StreamResponse(status=reply.status, headers=reply_headers(reply, key))
        try:
            while chunk:
                if self._meter.tally.ended or self._meter.tally.error:
                    await self._conclude()
                await self._write(response, self._turned_back(scrubber.feed(chunk)))
                self._meter.feed(chunk := await reply.content.readany())
        except aiohttp.ClientError:
            await self._conclude()
            # Ending the response in good order would pass off half a reply as a whole one.
            if self._errand.incoming.transport:
                self._errand.incoming.transport.close()
            return response
        self._meter.finish()
        await self._conclude()
        await self._write(response, self._turned_back(scrubber.flush()) + self._passage.flush())
        return response

    def _turned_back(self, chunk: bytes) -> bytes:
        return self._passage.incoming(chunk, self._meter.streamed)

    async def _failure_of(self, reply: aiohttp.ClientResponse) -> RouteFailed:
        if reply.status < 400:
            return self._fault(502, "answered with a redirect. Correct its base_url")
        scrubber, body = Scrubber(self._route.key), b""
        with contextlib.suppress(aiohttp.ClientError):
            while len(body) < _MAX_ERROR_BYTES and (chunk := await reply.content.readany()):
                body += scrubber.feed(chunk)
            if reply.content.at_eof():
                body += scrubber.flush()
        error = failures.error_in(body)
        reason = self._report(f"answered with status {reply.status}", error)
        headers = reply_headers(reply, self._route.key)
        response = web.Response(status=reply.status, headers=headers, body=body)
        return self._failure(reply.status, reply.headers, error, reason, response)

    def _failure(
        self, status: int, headers: Mapping[str, str], error: object, why: str, reply: web.Response
    ) -> RouteFailed:
        trouble = self._errand.trouble_with(self._route, status, headers, error, why)
        if trouble.kind == "key":
            # Providers quote a part of the key that they reject.
            refused = Refused(401, "The provider rejected the API key.")
            reply = error_response(self._route.api, refused)
        return RouteFailed(trouble, reply)

    def _fault(self, status: int, what_happened: str, error: object = "") -> RouteFailed:
        # The details stay outside the sandbox: they can name a proxy and its password.
        refused = Refused(status, f"The provider {what_happened}.")
        trouble = Trouble("fault", self._report(what_happened, error))
        return RouteFailed(trouble, error_response(self._route.api, refused))

    async def _write(self, response: web.StreamResponse, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            await response.prepare(self._errand.incoming)
            await response.write(data)

    async def _conclude(self) -> None:
        """Record the outcome and charge for it, before the harness can see that it has come."""
        if self._owing_since is None:
            return
        error = self._meter.tally.error
        if error:
            reason = self._report("failed in the middle of a reply", error)
            self._concluded(
                self._errand.trouble_with(self._route, status_of(error), {}, error, reason)
            )
        elif not self._meter.tally.ended:
            self._concluded(Trouble("fault", self._report("broke off in the middle of a reply")))
        else:
            self._account.lease.last_error = None
            self._concluded(self._first_byte_seconds)
        await self._charge()

    def _start_owing(self) -> None:
        if self._errand.endpoint.metered:
            self._owing_since, request = time.monotonic(), self._request
            tokens, _ = self._meter.count(len(request.body), _USUAL_CALL_SECONDS)
            called = self._errand.as_called(self._route)
            self._debt = self._debt or self._account.owe(called, request.tier, tokens)

    async def _charge(self) -> None:
        if self._owing_since is None:
            return
        seconds, self._owing_since = time.monotonic() - self._owing_since, None
        tokens, estimated = self._meter.count(len(self._request.body), seconds)
        tier = self._meter.tally.tier or self._request.tier
        called, debt, self._debt = self._errand.as_called(self._route), self._debt, None
        await self._account.charge(called, tier, tokens, estimated, debt, round(seconds, 3))

    def _report(self, what_happened: str, error: object = "") -> str:
        reason = failures.describe(self._route, what_happened, error)
        if self._errand.endpoint.metered:
            self._account.lease.last_error = reason
        return reason
