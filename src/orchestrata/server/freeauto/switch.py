"""Whether FreeAuto is on, and on which port. The HTTP stack is imported only once it is."""

import asyncio
import functools
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from orchestrata.config.private_files import write_private
from orchestrata.domain.errors import UsageError
from orchestrata.domain.freeauto import DEFAULT_PORT, FreeAutoStatus
from orchestrata.domain.threads import imported, off_loop
from orchestrata.kernel.services import Services
from orchestrata.server import loopback
from orchestrata.server.freeauto.keyring import Keyring

if TYPE_CHECKING:
    from orchestrata.server.freeauto.listener import Listener

_OTHER_PORT = "Choose another with `--port`, of `orchestrata kilo install` or `freeauto start`."

log = logging.getLogger(__name__)


class _Saved(Struct, frozen=True):
    """`env` is the part of the user's environment that holds no secret."""

    on: bool = False
    port: int = DEFAULT_PORT
    env: dict[str, str] = {}


class FreeAuto:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._file = services.state / "freeauto.json"
        self._token_file = services.state / "freeauto.token"
        self._saved = _Saved()
        self._keyring = Keyring(services)
        self._listener: Listener | None = None
        self._problem: str | None = None
        self._switching = asyncio.Lock()

    @property
    def listening(self) -> bool:
        return self._listener is not None

    async def resume(self, env: Mapping[str, str]) -> None:
        """Listen again, if it was on. The daemon calls this as it starts, so it must not raise."""
        try:
            self._saved = msgspec.json.decode(self._file.read_bytes(), type=_Saved)
            if self._saved.on:
                self._keyring.reset(self._saved.env)
                await self._listen(self._saved.port)
                await self.offer(env)
        except FileNotFoundError:
            pass
        except UsageError as error:
            self._problem = str(error)
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            self._problem = (
                f"FreeAuto's files in {self._file.parent} cannot be used: {error}."
                " `orchestrata freeauto start` writes them anew."
            )
        if self._problem:
            log.warning("%s", self._problem)

    async def offer(self, env: Mapping[str, str]) -> None:
        if self._listener:
            await self._keyring.offer(env)

    async def start(self, port: int | None, env: Mapping[str, str]) -> None:
        await off_loop(self._services.own_configuration, env)
        async with self._switching:
            await self._listen(port := port or self._saved.port)
            self._keyring.reset(env)
            await self._save(_Saved(True, port, self._keyring.storable()))

    async def stop(self) -> None:
        async with self._switching:
            await self._save(_Saved(False, self._saved.port))
            await self.close()
            self._keyring.reset({})
            self._problem = None

    async def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            await listener.close()

    async def status(self, env: Mapping[str, str]) -> FreeAutoStatus:
        """While it is off, this tells what it would serve if started from `env`."""
        keyring = self._keyring if self._listener else Keyring(self._services, env)
        roles, keys_in_memory = await off_loop(keyring.describe)
        return FreeAutoStatus(
            on=self._saved.on,
            url=f"http://{loopback.HOST}:{self._saved.port}/v1",
            token_file=str(self._token_file),
            problem=self._problem,
            roles=roles,
            keys_in_memory=keys_in_memory,
        )

    async def _listen(self, port: int) -> None:
        token = await off_loop(self._token)
        if not self._listener or self._listener.port != port:
            await imported(f"{__package__}.listener")
            from orchestrata.server.freeauto.listener import Listener

            gateway = await self._services.gateway()
            listener = Listener(self._services, gateway, self._keyring, token)
            await listener.open(loopback.bound(port, "FreeAuto", _OTHER_PORT))
            await self.close()
            self._listener = listener
        self._listener.token, self._problem = token, None

    def _token(self) -> str:
        token = loopback.token_in(self._token_file)
        self._services.redactor.add_secret(token)
        return token

    async def _save(self, saved: _Saved) -> None:
        await off_loop(write_private, self._file, msgspec.json.encode(saved))
        self._saved = saved


@functools.cache
def freeauto_of(services: Services) -> FreeAuto:
    return FreeAuto(services)
