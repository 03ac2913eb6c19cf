"""One stay in the channel: who is there, what they say to us, and whose account they hold."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from irctokens.line import Line

from orchestrata.fleet.irc.link import Link, Lost
from orchestrata.fleet.irc.login import WHOIS_ACCOUNT, WHOIS_END
from orchestrata.fleet.irc.wording import ANSWERS, addressed_to, folded, same

_NAMES, _NAMES_END = "353", "366"
_CANNOT_JOIN = ("403", "405", "470", "471", "473", "474", "475", "476", "477", "479", "489", "520")
_CANNOT_SPEAK = "404"
_RANKS = "~&@%+!"
_WHOIS_SECONDS = 30
# For this long, the same connection is not asked about again.
_PROOF_SECONDS = 30


class Member:
    """One holder of a nick, from its arrival until it leaves or takes another.

    The server's lines come in order. So what a WHOIS says of a nick is said of the member who
    holds it then, and never of one who held it before. `shown` is the account in a WHOIS reply that
    is still coming, and `checked` the time at which the last one ended.
    """

    def __init__(self) -> None:
        self.account: str | None = None
        self.shown: str | None = None
        self.checked = float("-inf")
        self.gone = False
        self.answered = asyncio.Event()


class Said(NamedTuple):
    """A line for us: `nick: word text`. `tag` is the account that the server put on it."""

    nick: str
    word: str
    text: str
    private: bool
    tag: str | None
    at: float
    member: Member
    visit: "Visit"

    async def account(self) -> str | None:
        """As the server vouches for it. A nick proves nothing."""
        return await self.visit.account_of(self)


class Visit:
    def __init__(
        self, link: Link, nick: str, channel: str, tagged: bool, hear: Callable[[Said], None]
    ) -> None:
        self.link = link
        self.joined = False
        self._nick = nick
        self._channel = channel
        self._tagged = tagged
        self._hear = hear
        self._members: dict[bytes, Member] = {}
        self._arrival = ""
        self._pings: dict[str, asyncio.Future[bool]] = {}
        self._tokens = map("sent-{}".format, itertools.count())

    async def join(self, key: str | None) -> None:
        self.link.begin()
        self.link.send_now("JOIN", self._channel, *filter(None, [key]))
        while not self.joined:
            line = await self.link.receive()
            if line.command in _CANNOT_JOIN:
                raise Lost(
                    f"{self._channel} cannot be joined: {' '.join(line.params[2:])}.",
                    "Check `irc.channel` and `irc.channel_key`, or ask the channel's operator.",
                )
            self._take(line)

    async def stay(self) -> NoReturn:
        try:
            while True:
                self._take(await self.link.receive())
        finally:
            self.joined = False
            for nick in list(self._members):
                self._part_with(nick)
            for ping in self._pings.values():
                if not ping.done():
                    ping.set_result(False)

    def has(self, nick: str) -> bool:
        return folded(nick) in self._members

    async def confirm(self) -> None:
        """Returns once the server has taken all that was sent."""
        token = next(self._tokens)
        ping = self._pings[token] = asyncio.get_running_loop().create_future()
        try:
            self.link.send_now("PING", token)
            if not (self.joined and await ping):
                raise Lost("The connection ended.")
        finally:
            del self._pings[token]

    async def account_of(self, said: Said) -> str | None:
        if self._tagged:
            return said.tag
        member = said.member

        def is_known() -> bool:
            return member.checked >= said.at - (_PROOF_SECONDS if member.account else 0)

        if not (is_known() or member.gone):
            member.answered.clear()
            with contextlib.suppress(Lost, TimeoutError):
                await self.link.send("WHOIS", said.nick)
                async with asyncio.timeout(_WHOIS_SECONDS):
                    await member.answered.wait()
        return member.account if is_known() else None

    def _take(self, line: Line) -> None:
        tags, nick = line.tags or {}, line.hostmask.nickname if line.source else ""
        # A server or a bouncer may replay what was said before we came.
        is_history = "batch" in tags or tags.get("time", self._arrival) < self._arrival
        match line.command, *line.params:
            case "JOIN", channel, *_ if same(channel, self._channel):
                self._members[folded(nick)] = Member()
                if same(nick, self._nick):
                    self._arrival = tags.get("time", "")
            case "PART", channel, *_ if same(channel, self._channel):
                self._left(nick)
            case "KICK", channel, kicked, *_ if same(channel, self._channel):
                self._left(kicked)
            case "QUIT", *_:
                self._left(nick)
            case "NICK", new, *_ if folded(nick) in self._members:
                self._left(nick)
                self._members[folded(new)] = Member()
            case "PRIVMSG" | "NOTICE", target, text if self.joined and not is_history:
                self._message(nick, target, text, line)
            case "PONG", *_, token if (ping := self._pings.get(token)) and not ping.done():
                ping.set_result(True)
            case numeric, _, *about if about:
                self._numeric(numeric, about)

    def _numeric(self, numeric: str, about: list[str]) -> None:
        member = self._members.get(folded(about[0]))
        if numeric == _NAMES and len(about) == 3 and same(about[1], self._channel):
            for name in about[2].split():
                self._members.setdefault(folded(name.lstrip(_RANKS)), Member())
        elif numeric == _NAMES_END and same(about[0], self._channel):
            self.joined = True
        elif numeric == _CANNOT_SPEAK and same(about[0], self._channel):
            raise Lost(f"{self._channel} takes no message: {about[-1]}.", "Give the nick a voice.")
        elif numeric == WHOIS_ACCOUNT and member and len(about) > 2:
            member.shown = about[1]
        elif numeric == WHOIS_END and member:
            member.account, member.shown, member.checked = member.shown, None, time.monotonic()
            member.answered.set()

    def _message(self, nick: str, target: str, text: str, line: Line) -> None:
        """Only a member is heard: of anyone else, we would not see that the nick changed hands."""
        private = same(target, self._nick)
        member = self._members.get(folded(nick))
        words = addressed_to(self._nick, text)
        if private and not words:
            words = addressed_to(self._nick, f"{self._nick}: {text}")
        if not (member and words and (private or same(target, self._channel))):
            return
        # A bot may answer by notice, but a notice must never be acted on as an order.
        if line.command == "PRIVMSG" or words[0] in ANSWERS:
            tag = (line.tags or {}).get("account") or None
            self._hear(Said(nick, *words, private, tag, time.monotonic(), member, self))

    def _left(self, nick: str) -> None:
        if same(nick, self._nick):
            raise Lost(f"{nick} was put out of {self._channel}, or given another nick.")
        self._part_with(folded(nick))

    def _part_with(self, nick: bytes) -> None:
        if member := self._members.pop(nick, None):
            member.gone = True
            member.answered.set()
