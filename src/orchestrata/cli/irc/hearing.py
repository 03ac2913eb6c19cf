"""From the lines for the bot to whole orders, of listed accounts alone."""

import asyncio
import collections
import time
import weakref

from orchestrata.cli.irc.orders import Order, Orders
from orchestrata.cli.irc.results import Asker, Results
from orchestrata.cli.output import note
from orchestrata.domain.errors import OrchestrataError, SecondFactorNeeded, UsageError
from orchestrata.fleet.irc.visit import Member, Said
from orchestrata.fleet.irc.wording import ANSWERS, MAX_MORE_LINES, same

_REFUSAL_SECONDS = 60
_MORE_SECONDS = 120


class _Inbox:
    """One member's lines, which are dealt with in order. `more` gathers its `MORE` lines."""

    def __init__(self) -> None:
        self.waiting: collections.deque[Said] = collections.deque()
        self.more: list[str] = []
        self.more_from = ""
        self.more_at = 0.0
        self.overflowed = False
        self.refused = float("-inf")


class Hearing:
    def __init__(
        self, accounts: tuple[str, ...], orders: Orders, results: Results, tasks: asyncio.TaskGroup
    ) -> None:
        self._accounts = accounts
        self._orders = orders
        self._results = results
        self._tasks = tasks
        self._inboxes: weakref.WeakKeyDictionary[Member, _Inbox] = weakref.WeakKeyDictionary()

    def hear(self, said: Said) -> None:
        """Private messages are ignored: an order is given in the channel, where all can see it."""
        if said.private or said.word.removesuffix(":") in ANSWERS:
            return
        inbox = self._inboxes.setdefault(said.member, _Inbox())
        if len(inbox.waiting) > MAX_MORE_LINES * 2:
            inbox.overflowed = True
            return
        inbox.waiting.append(said)
        if len(inbox.waiting) == 1:
            self._tasks.create_task(self._serve(inbox))

    async def _serve(self, inbox: _Inbox) -> None:
        while inbox.waiting:
            said = inbox.waiting[0]
            try:
                await self._take(inbox, said)
            except SecondFactorNeeded as error:
                await self._refuse(said, f"{error.cause} Give that order in a terminal.")
            except OrchestrataError as error:
                await self._refuse(said, str(error))
            finally:
                inbox.waiting.popleft()

    async def _refuse(self, said: Said, why: str) -> None:
        await self._results.answer(said.nick, "FAILED", why)

    async def _take(self, inbox: _Inbox, said: Said) -> None:
        account = await said.account()
        if not (account and any(same(account, each) for each in self._accounts)):
            return await self._turn_away(inbox, said, account)
        if inbox.more_from != account or said.at - inbox.more_at > _MORE_SECONDS:
            inbox.more = []
        if said.word == "MORE":
            inbox.overflowed |= len(inbox.more) >= MAX_MORE_LINES
            inbox.more = [*inbox.more[-MAX_MORE_LINES:], said.text]
            inbox.more_from, inbox.more_at = account, said.at
            return None
        more, inbox.more = "\n".join(inbox.more), []
        if inbox.overflowed:
            inbox.overflowed = False
            raise UsageError(f"That was more than {MAX_MORE_LINES} lines, so nothing was done.")
        word = said.word.lower().removesuffix(":")
        order = Order(Asker(said.nick, account), word, said.text.strip(), more)
        return await self._orders.carry_out(order)

    async def _turn_away(self, inbox: _Inbox, said: Said, account: str | None) -> None:
        if time.monotonic() - inbox.refused > _REFUSAL_SECONDS:
            inbox.refused = time.monotonic()
            why = f"the account {account} is not listed" if account else "the server shows no login"
            note(f"Refused {said.nick}: {why}.", "yellow")
            await self._refuse(said, f"Only listed accounts give orders, and {why}.")
