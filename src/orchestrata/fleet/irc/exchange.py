"""One task handed to one member of the channel, up to that member's last word on it."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence

from msgspec import Struct, field

from orchestrata.config.settings import IrcSettings
from orchestrata.domain.errors import OrchestrataError
from orchestrata.fleet.irc.channel import Channel
from orchestrata.fleet.irc.link import Lost
from orchestrata.fleet.irc.patches import BEGINNING, MAX_CHARS
from orchestrata.fleet.irc.visit import Said
from orchestrata.fleet.irc.wording import same

_MAX_LINES = 2_000
_PARTING_SECONDS = 5
_REFERENCE = re.compile(r"tsk_\w{1,32}", re.ASCII)


class Answer(Struct):
    """`ending` is DONE, QUESTION or FAILED, and `last` the text that came with it."""

    ending: str = ""
    last: str = ""
    notes: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)


class Exchange:
    """It has a nick of its own, so whatever the member says to that nick is about this task."""

    def __init__(
        self,
        settings: IrcSettings,
        env: Mapping[str, str],
        nick: str,
        member: tuple[str, str],
        tell: Callable[[str], Awaitable[None]],
    ) -> None:
        self._name = settings.channel
        self._member, self._account = member
        self._tell = tell
        self._heard: asyncio.Queue[Said | OrchestrataError | None] = asyncio.Queue(_MAX_LINES)
        self._channel = Channel(settings, env, nick, self._hear, self._put)
        self._reference: str | None = None
        self._has_warned = False

    async def carry_out(self, order: Sequence[str]) -> Answer:
        answer = Answer()
        async with self._channel.joined():
            if not self._channel.has(self._member):
                await self._tell(f"Waiting for {self._member} to join {self._name}.")
            while not self._channel.has(self._member):
                await asyncio.sleep(0.2)
            try:
                await self._channel.say(order)
                await self._tell(f"Handed to {self._member} in {self._name}.")
                while not answer.ending:
                    await self._take(await self._heard.get(), answer)
            finally:
                if answer.ending not in ("DONE", "FAILED"):
                    await self._order("cancel")
        return answer

    def _hear(self, said: Said) -> None:
        if same(said.nick, self._member):
            self._put(said)

    def _put(self, item: Said | OrchestrataError | None) -> None:
        with contextlib.suppress(asyncio.QueueFull):
            self._heard.put_nowait(item)

    async def _take(self, item: Said | OrchestrataError | None, answer: Answer) -> None:
        if isinstance(item, OrchestrataError):
            await self._tell(f"{item.cause} Connecting again.")
        elif item is None:
            # It may have answered meanwhile.
            await self._order("status")
        elif same(await item.account() or "", self._account):
            await self._add(item.word.removesuffix(":"), item, answer)
        elif not self._has_warned:
            self._has_warned = True
            await self._tell(
                f"Ignoring {item.nick}, whom the server does not show as the account "
                f"{self._account}."
            )

    async def _add(self, word: str, said: Said, answer: Answer) -> None:
        if word == "PATCH":
            if said.text.startswith(BEGINNING):
                answer.pieces = []
            if sum(map(len, answer.pieces)) <= MAX_CHARS:
                answer.pieces.append(said.text.strip())
            return
        text = said.text if word == "NOTE" else f"{said.word} {said.text}".strip()
        if word in ("DONE", "QUESTION", "FAILED"):
            answer.ending, answer.last = word, said.text
        elif word == "ACK":
            found = _REFERENCE.match(said.text)
            self._reference = self._reference or (found[0] if found else None)
        elif word != "WAITING" and len(answer.notes) < _MAX_LINES:
            answer.notes.append(text)
        await self._tell(text)

    async def _order(self, word: str) -> None:
        """Only a member that named a task of its own is known to take such orders."""
        if self._reference:
            with contextlib.suppress(Lost, TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    await self._channel.say([f"{self._member}: {word} {self._reference}"])
