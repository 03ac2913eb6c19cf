"""Which listeners are on. A transport's libraries are imported only once it is."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.overlay import OVERLAY_VARIABLE
from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import UsageError
from orchestrata.domain.extras import needing
from orchestrata.domain.remote import DEFAULT_PORTS, Listen, ListenerStatus, Transport
from orchestrata.domain.threads import off_loop
from orchestrata.egress import reserved
from orchestrata.kernel.agents import keys
from orchestrata.kernel.kernel import Kernel
from orchestrata.server.activity import Activity
from orchestrata.server.environments import environments_of
from orchestrata.server.freeauto import keyring
from orchestrata.server.network import binding

_STORED = {*keys.STORED_VARIABLES, *keyring.STORED_VARIABLES} - {OVERLAY_VARIABLE}

log = logging.getLogger(__name__)


class _Saved(Struct, frozen=True):
    """`env` is the part of the user's environment that holds no secret."""

    on: frozenset[Transport] = frozenset()
    settings: dict[Transport, Listen] = {}
    env: dict[str, str] = {}


class Listeners:
    """A transport's module has `serving(kernel, activity, listen)`, which gives its port."""

    def __init__(self, kernel: Kernel, activity: Activity) -> None:
        self._kernel = kernel
        self._activity = activity
        self._file = kernel.services.state / "listeners.json"
        self._saved = _Saved()
        self._open: dict[Transport, contextlib.AsyncExitStack] = {}
        self._problems: dict[Transport, str] = {}
        self._switching = asyncio.Lock()

    async def resume(self) -> None:
        """Open the listeners that were on. The daemon is starting, so this must not raise."""
        try:
            self._saved = msgspec.json.decode(self._file.read_bytes(), type=_Saved)
        except FileNotFoundError:
            return
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            log.warning("No listener is on, as %s cannot be read: %s", self._file, error)
        environments_of(self._kernel.services).fall_back_on(self._saved.env)
        for transport in self._saved.on:
            await self._restore(transport)

    async def start(self, wanted: Listen, env: Mapping[str, str]) -> ListenerStatus:
        transport = wanted.transport
        async with self._switching:
            if self._activity.stopping.is_set():
                raise UsageError("The daemon is stopping.", "Run the command again.")
            last = self._settings(transport)
            port = last.port if wanted.port is None else wanted.port
            if not port and transport in self._open:
                port = last.port
            wanted = binding.checked(replace(wanted, port=port))
            if wanted != last or transport not in self._open:
                await self._close(transport)
                try:
                    wanted = await self._listen(wanted)
                except UsageError:
                    await self._restore(transport)
                    raise
            environments_of(self._kernel.services).fall_back_on(env)
            redact = self._kernel.services.redactor.redact
            stored = {k: v for k, v in env.items() if k in _STORED and redact(v) == v}
            settings = self._saved.settings | {transport: wanted}
            await self._save(_Saved(self._saved.on | {transport}, settings, stored))
        return self._status(transport)

    def continued(self, transport: Transport, port: int | None) -> Listen:
        """Settings that keep a listener as it is if it is on, and else start it on loopback."""
        is_on = transport in self._saved.on
        return replace(self._settings(transport) if is_on else Listen(transport), port=port)

    async def stop(self, only: Transport | None) -> None:
        async with self._switching:
            stopped = {only} if only else set(DEFAULT_PORTS)
            await self._save(replace(self._saved, on=self._saved.on - stopped))
            for transport in stopped:
                await self._close(transport)

    async def close(self) -> None:
        async with self._switching:
            for transport in DEFAULT_PORTS:
                await self._close(transport)

    def statuses(self) -> list[ListenerStatus]:
        return list(map(self._status, DEFAULT_PORTS))

    def _status(self, transport: Transport) -> ListenerStatus:
        listen, is_on = self._settings(transport), transport in self._saved.on
        problem = self._problems.get(transport)
        return ListenerStatus(transport, is_on, binding.url_of(listen), listen.origins, problem)

    def _settings(self, transport: Transport) -> Listen:
        return self._saved.settings.get(transport) or Listen(transport, DEFAULT_PORTS[transport])

    async def _restore(self, transport: Transport) -> None:
        try:
            if transport in self._saved.on:
                await self._listen(binding.checked(self._settings(transport)))
        except UsageError as error:
            self._problems[transport] = str(error)
            log.warning("%s", error)

    async def _listen(self, wanted: Listen) -> Listen:
        name = f"{__package__}.{wanted.transport}"
        module = await asyncio.to_thread(needing, wanted.transport, name)
        self._open[wanted.transport] = stack = contextlib.AsyncExitStack()
        try:
            serving = module.serving(self._kernel, self._activity, wanted)
            port = await stack.enter_async_context(serving)
        except BaseException:
            del self._open[wanted.transport]
            raise
        stack.enter_context(reserved.port(port))
        stack.enter_context(self._activity.in_use())
        return replace(wanted, port=port)

    async def _close(self, transport: Transport) -> None:
        self._problems.pop(transport, None)
        if stack := self._open.pop(transport, None):
            await stack.aclose()

    async def _save(self, saved: _Saved) -> None:
        await off_loop(write_private, self._file, msgspec.json.encode(saved))
        self._saved = saved


@functools.cache
def listeners_of(kernel: Kernel, activity: Activity) -> Listeners:
    return Listeners(kernel, activity)
