"""JSON lines to and from a harness, and how such an exchange starts and ends."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import msgspec

from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.launch import ShellGuard
from orchestrata.config.settings import Agent
from orchestrata.domain.events import Progress
from orchestrata.drivers.base import Breach, Listener, Pipe, Reply

M = TypeVar("M")

# The slowest harness takes about 8 seconds on an idle machine.
HANDSHAKE_SECONDS = 60.0
EXIT_SECONDS = 2.0
MAX_OPEN_REQUESTS = 256
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_REQUEST = re.compile(
    r'\{(?:"type": ?"control_request"|(?=[^{]{0,200}"id": ?[\d"])(?=[^{]{0,200}"method":))'
)


class HarnessFailed(Exception):
    """The turn cannot go on. The message says what the harness did, and lacks only its name."""

    def __init__(self, what_it_did: str, *, is_breach: bool = True) -> None:
        super().__init__(what_it_did)
        self.is_breach = is_breach


class Channel:
    def __init__(self, agent: Agent, pipe: Pipe, listener: Listener) -> None:
        if known := HARNESSES.get(agent.kind):
            self._name = known.title
            self._cure = f"To get the tested version, run `{known.install}@{known.tested}`."
        else:
            self._name = f"The ACP agent `{agent.command[0]}`"
            self._cure = "Check that its `command` starts it in ACP mode, or update it."
        self._known = known
        self._version = ""
        self._pipe = pipe
        self._listener = listener
        self._requests: dict[asyncio.Task[None], object] = {}
        self._failure: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()

    def identify(self, version: str, shell: ShellGuard) -> None:
        """Note the version. An older harness ignores settings, and so cannot be restricted."""
        self._version = version
        if shell != "free" and self._known and self._known.predates_tests(version):
            raise HarnessFailed("is older than any version whose commands we know how to restrict")

    def send(self, message: object) -> None:
        self._pipe.write(msgspec.json.encode(message) + b"\n")

    async def receive(self, shape: type[M], handle: Callable[[M], Awaitable[None]]) -> None:
        """Hand the next line to `handle`. A line of another shape is kept as progress."""
        line = await self._pipe.read_line()
        if line is None:
            status = await self.close()
            ending = "closed its output" if status is None else f"exited with status {status}"
            raise HarnessFailed(f"{ending} before it finished its turn")
        text = line.decode(errors="replace").strip()
        try:
            await handle(msgspec.json.decode(_without_lone_surrogates(text), type=shape))
        except (msgspec.DecodeError, RecursionError) as error:
            # The harness would wait for an answer until the run timed out.
            if _REQUEST.match(text):
                raise HarnessFailed(f"sent a request that cannot be read ({error})") from error
            if text:
                await self._listener.emit(Progress(text))

    async def serve(self, request_id: object, answering: Coroutine[Any, Any, None]) -> None:
        """Answer a request while reading goes on, since the answer may wait for a person."""
        task = asyncio.create_task(answering)
        self._requests[task] = request_id
        task.add_done_callback(self._served)
        # It starts before the next line is read, which keeps events in order.
        await asyncio.sleep(0)
        if len(self._requests) > MAX_OPEN_REQUESTS:
            raise HarnessFailed(f"had more than {MAX_OPEN_REQUESTS} requests open at once")

    def withdraw(self, request_id: object) -> None:
        """The harness no longer wants an answer."""
        for task, its_id in self._requests.items():
            if its_id == request_id:
                task.cancel()

    def _served(self, task: asyncio.Task[None]) -> None:
        del self._requests[task]
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)

    def require(self, value: object, shape: type[M], what: str) -> M:
        """Read something that the turn cannot do without."""
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise HarnessFailed(f"sent {what} that cannot be read ({error})") from error

    async def outcome(self, exchange: Coroutine[Any, Any, Reply]) -> Reply:
        """The reply of an exchange, or its failure put into words for the user."""
        talk = asyncio.create_task(exchange)
        try:
            await asyncio.wait([talk, self._failure], return_when=asyncio.FIRST_COMPLETED)
            return (self._failure if self._failure.done() else talk).result()
        except HarnessFailed as failure:
            if failure.is_breach:
                return Breach(self._name, self._version, str(failure), self._cure).reply()
            return Reply(failure=f"{self._name} {failure}")
        finally:
            left: list[asyncio.Future[Any]] = [talk, self._failure, *self._requests]
            for each in left:
                each.cancel()
            await asyncio.gather(*left, return_exceptions=True)

    @contextlib.asynccontextmanager
    async def handshake(self) -> AsyncIterator[None]:
        """Bounds all that comes before the harness calls a model."""
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                yield
        except TimeoutError:
            silence = f"did not answer in its protocol within {HANDSHAKE_SECONDS:g} seconds"
            raise HarnessFailed(silence) from None
        except HarnessFailed as failure:
            # No model has been asked anything yet, so the fault is the harness's own.
            raise HarnessFailed(str(failure)) from failure

    async def close(self) -> int | None:
        """End the input, which makes a harness save its conversation and exit.

        Gives the exit status, or None if the harness lingers.
        """
        self._pipe.close_input()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(EXIT_SECONDS):
                while await self._pipe.read_line() is not None:
                    pass
                return await self._pipe.wait()
        return None


def _without_lone_surrogates(text: str) -> str:
    """JavaScript writes a lone surrogate where it has cut a string inside an emoji."""
    if _SURROGATE.search(text):
        with contextlib.suppress(ValueError):
            return (
                json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
            )
    return text
