"""A place in the channel that outlasts any one connection."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import NoReturn

from orchestrata.config.settings import IrcSettings
from orchestrata.domain.backoff import pauses
from orchestrata.domain.errors import OrchestrataError
from orchestrata.fleet.irc.link import Link, Lost
from orchestrata.fleet.irc.login import passwords_of, register
from orchestrata.fleet.irc.visit import Said, Visit

_JOIN_SECONDS = 60
_LONGEST_RETRY_SECONDS = 60
# A stay that is shorter than this counts as one more failure, so that no kick is answered at once.
_SETTLED_SECONDS = 120


class Channel:
    """`hear` gets each line for our nick. `report` gets each loss, and None on each return."""

    def __init__(
        self,
        settings: IrcSettings,
        env: Mapping[str, str],
        nick: str,
        hear: Callable[[Said], None],
        report: Callable[[OrchestrataError | None], None],
    ) -> None:
        self._settings = settings
        self._env = env
        self._nick = nick
        self._passwords = passwords_of(settings, env)
        self._hear = hear
        self._report = report
        self._present = asyncio.Event()

    @contextlib.asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """A first failure is raised, as the settings may be wrong. Later ones are outlasted."""
        await self._enter()
        staying = asyncio.create_task(self._stay())
        try:
            yield
        finally:
            staying.cancel()
            await asyncio.wait([staying])
            await self._visit.link.close()

    def has(self, nick: str) -> bool:
        return self._visit.has(nick)

    async def say(self, lines: Sequence[str]) -> None:
        """Say it once. Raises `Lost` unless the server took all of it."""
        await self._present.wait()
        await self._send(self._visit, "PRIVMSG", lines)

    async def tell(self, lines: Sequence[str], command: str = "PRIVMSG") -> None:
        """Say it until the server has taken all of it."""
        while True:
            await self._present.wait()
            with contextlib.suppress(Lost):
                return await self._send(self._visit, command, lines)
            await asyncio.sleep(self._settings.pace)

    async def _send(self, visit: Visit, command: str, lines: Sequence[str]) -> None:
        for text in lines:
            await visit.link.send(command, self._settings.channel, text)
        await visit.confirm()

    async def _enter(self) -> None:
        settings, nick = self._settings, self._nick
        try:
            async with asyncio.timeout(_JOIN_SECONDS), contextlib.AsyncExitStack() as undo:
                link = await Link.open(settings, self._env)
                undo.push_async_callback(link.close)
                able = await register(
                    link, nick, settings.account or settings.nick, self._passwords
                )
                visit = Visit(link, nick, settings.channel, "account-tag" in able, self._hear)
                await visit.join(self._passwords.channel_key)
                undo.pop_all()
        except TimeoutError:
            raise Lost(
                f"{settings.server}:{settings.port} did not let us in within a minute.",
                "Check `irc.server` and `irc.tls`.",
            ) from None
        self._visit = visit
        self._present.set()

    async def _stay(self) -> NoReturn:
        retries = pauses(self._settings.pace, _LONGEST_RETRY_SECONDS, _SETTLED_SECONDS)
        while True:
            try:
                if not self._present.is_set():
                    await self._enter()
                    self._report(None)
                await self._visit.stay()
            except OrchestrataError as error:
                self._present.clear()
                self._report(error)
                await self._visit.link.close()
            await asyncio.sleep(next(retries))
