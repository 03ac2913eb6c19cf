"""The RPC table on gRPC. Each call is a caller of its own."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any, NoReturn

from orchestrata.config.hosts import HostRule
from orchestrata.domain import jsonrpc

# Its fork handlers serve a child that goes on using gRPC, and can deadlock one that only execs.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import grpc
import msgspec
from grpc import StatusCode, aio
from grpc_reflection.v1alpha import reflection

from orchestrata.domain.errors import UsageError
from orchestrata.domain.remote import Listen, Token
from orchestrata.domain.requests import MAX_REQUEST_BYTES
from orchestrata.domain.threads import first_of
from orchestrata.kernel.kernel import Kernel
from orchestrata.kernel.tools.registry import BadArguments
from orchestrata.models.bounded_server import MAX_CONNECTIONS
from orchestrata.server import outcomes
from orchestrata.server.activity import Activity
from orchestrata.server.caller import Caller, SendEvents
from orchestrata.server.connection import MAX_CALLS_IN_FLIGHT
from orchestrata.server.network import binding, protobuf
from orchestrata.server.network.tokens import tokens_of, unauthorised
from orchestrata.server.outcomes import Failure

Context = aio.ServicerContext[Any, bytes]

_OPTIONS = (
    # Otherwise another process could listen on the same port, and be sent tokens.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.max_concurrent_streams", MAX_CALLS_IN_FLIGHT),
    ("grpc.max_allowed_incoming_connections", MAX_CONNECTIONS),
)
_STATUSES = {
    jsonrpc.METHOD_NOT_FOUND: StatusCode.UNIMPLEMENTED,
    jsonrpc.INVALID_PARAMS: StatusCode.INVALID_ARGUMENT,
    outcomes.FORBIDDEN: StatusCode.PERMISSION_DENIED,
    outcomes.FAILED: StatusCode.FAILED_PRECONDITION,
    jsonrpc.INTERNAL_ERROR: StatusCode.INTERNAL,
}
# A client may refuse more than 8 KiB of metadata, where one byte can take three.
_DETAILS_BYTES = 2000
_CLOSING_SECONDS = 0.5


@contextlib.asynccontextmanager
async def serving(kernel: Kernel, activity: Activity, listen: Listen) -> AsyncIterator[int]:
    # gRPC itself does not say why a certificate or a port will not do.
    await asyncio.to_thread(binding.tls_of, listen)
    with binding.bound(listen) as probe:
        address = str(HostRule(listen.host, probe.getsockname()[1]))
    service = _Service(kernel, activity)
    calls: dict[str, Any] = {
        "Call": grpc.unary_unary_rpc_method_handler(service.call),
        "Stream": grpc.unary_stream_rpc_method_handler(service.stream),
    }
    handler = grpc.method_handlers_generic_handler(protobuf.SERVICE, calls)
    server = aio.server(handlers=[handler], interceptors=[service], options=_OPTIONS)
    reflection.enable_server_reflection([protobuf.SERVICE], server)
    try:
        if listen.cert and listen.key:
            pair = Path(listen.key).read_bytes(), Path(listen.cert).read_bytes()
            port = server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise UsageError(f"gRPC cannot listen at {address}.", "See the daemon's log.") from error
    await server.start()
    try:
        yield port
    finally:
        service.closing.set()
        await server.stop(_CLOSING_SECONDS)


class _Service(aio.ServerInterceptor):
    def __init__(self, kernel: Kernel, activity: Activity) -> None:
        self.closing = asyncio.Event()
        self._kernel = kernel
        self._activity = activity
        self._tokens = tokens_of(kernel.services)

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        """A call with no token is refused before its request is read, reflection's too."""
        if self._token_in(handler_call_details.invocation_metadata):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_refuse)

    async def call(self, request: bytes, context: Context) -> bytes:
        async def drop(subscription: int | None, events: list[str]) -> None:
            pass

        async with self._caller(context, drop) as caller:
            reply = await self._reply(caller, request, context)
            if caller.subscriptions:
                await _fail(context, StatusCode.INVALID_ARGUMENT, "Subscribe with Stream.", "usage")
            return reply

    async def stream(self, request: bytes, context: Context) -> None:
        async def send(subscription: int | None, events: list[str]) -> None:
            # gRPC has no one error for a call that has ended.
            with contextlib.suppress(aio.BaseError, asyncio.InvalidStateError):
                await context.write(protobuf.events_reply(events))

        async with self._caller(context, send) as caller:
            await context.write(await self._reply(caller, request, context))
            caller.answered.set()
            if caller.subscriptions:
                await self._while_authorised(caller, context, caller.gone.wait())

    @contextlib.asynccontextmanager
    async def _caller(self, context: Context, send: SendEvents) -> AsyncIterator[Caller]:
        if not (token := self._token_in(context.invocation_metadata())):
            await _refuse(None, context)
        caller = Caller(self._kernel, self._activity, send, token)
        try:
            yield caller
        finally:
            caller.leave()

    async def _reply(self, caller: Caller, request: bytes, context: Context) -> bytes:
        outcome: msgspec.Raw | Failure
        try:
            method, arguments = protobuf.call_in(request)
        except BadArguments as error:
            outcome = outcomes.failure(caller, jsonrpc.INVALID_PARAMS, error)
        else:
            calling = outcomes.of(caller, method, arguments)
            outcome = await self._while_authorised(caller, context, calling)
        if isinstance(outcome, Failure):
            await _fail(context, _STATUSES[outcome.code], outcome.message, outcome.data["kind"])
        return await asyncio.to_thread(protobuf.result_reply, outcome)

    async def _while_authorised(
        self, caller: Caller, context: Context, work: Awaitable[Any]
    ) -> Any:
        assert caller.token
        which, result = await first_of(work, self._tokens.ended(caller.token), self.closing.wait())
        if which:
            caller.leave()
        if which == 1:
            await _refuse(None, context)
        if which == 2:
            await _fail(context, StatusCode.UNAVAILABLE, "The listener was stopped.", "failure")
        return result

    def _token_in(self, metadata: Any) -> Token | None:
        """No web page is served, even through a proxy."""
        headers = dict(tuple(metadata or ()))
        token = self._tokens.bearer_of(headers.get("authorization", ""))
        return None if "origin" in headers else token


async def _refuse(requests: object, context: Context) -> NoReturn:
    error = unauthorised()
    await _fail(context, StatusCode.UNAUTHENTICATED, str(error), error.kind)


async def _fail(context: Context, status: StatusCode, message: str, kind: str) -> NoReturn:
    details = message.encode()[:_DETAILS_BYTES].decode(errors="ignore")
    await context.abort(status, details, (("orchestrata-kind", kind),))
